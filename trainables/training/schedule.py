"""When a trial validates, and how a time limit shortens it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimeLimit:
    """Attributes:
    deadline: When the trial has to have ended, in seconds since the epoch.
    validation_steps: How many training steps one validation is expected to cost, until one has been timed.
    """

    deadline: float
    validation_steps: float
