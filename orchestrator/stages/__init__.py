"""The stages of a study. Each is a function from stored inputs to a folder of outputs.

`base.py` says what a stage has to provide. A stage's file holds its key, its cost, its jobs, its record and
what it exports, and `study/plan.py` decides which stages a study has.
"""
