"""`--time`: how long a study takes, and how a run is made to end on time.

The study's `time` key (`search_spaces/schema.py`) is the limit. Each stage states its cost in the terms of
`stages/costs.py`. `estimates.py` adds those up and corrects them by measurement, `budget.py` gives each job
a deadline, and `trainables/training/schedule.py` shortens a trial to meet it.
"""
