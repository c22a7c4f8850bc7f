"""From a study's settings to its results.

`driver.py` runs a study from end to end. It takes the stages from `plan.py`, or has `auto.py` decide on them,
and `scheduler.py` walks through them.
"""
