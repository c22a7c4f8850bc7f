"""The steps after which a trial validates, and how a time limit brings them forward."""

import math
import time
from dataclasses import dataclass

from trainables.training.checkpoints import History
from trainables.training.workers import Workers

STEPS_BETWEEN_READS = 20  # of the losses and the clock. A read waits for the GPU, and for the other workers.
_SECONDS_BETWEEN_READS = 1.0  # at most, under a time limit
_LEAST_SECONDS = 2.0  # of training, even past the deadline: a model of two steps is of no use
_MOST_SLOWDOWN = 2.0  # beyond this, the estimate of the model is at fault rather than the machine
_VALIDATING_SHARE = 0.25  # of the time left. If validations would take more, only the last is kept.


@dataclass(frozen=True)
class TimeLimit:
    """When a trial has to have ended. Times are in seconds since the epoch.

    Attributes:
        deadline: Its own.
        validation_steps: The training steps that a validation is expected to cost, until one has been timed.
        run_ends: When the whole run has to have ended.
        closing_seconds: What the stages after training are expected to take before that.
        step_seconds: What a step is expected to take. If it takes longer, so will they.
    """

    deadline: float
    validation_steps: float = 0
    run_ends: float = math.inf
    closing_seconds: float = 0
    step_seconds: float = 1

    def seconds_left(self, step_seconds: float) -> float:
        """For a trial whose steps take this long."""
        slowdown = min(step_seconds / self.step_seconds, _MOST_SLOWDOWN)
        return min(self.deadline, self.run_ends - slowdown * self.closing_seconds) - time.time()

    def least_training(self) -> float:
        """The seconds that a trial which starts now trains for, however slow its first steps are.

        Batches differ several times in length, so a few steps say little about the pace.
        """
        planned = self.deadline - time.time() - self.validation_steps * self.step_seconds
        return max(planned / 2, _LEAST_SECONDS)


class Schedule:
    """A late trial is not cut off but made shorter, so that its learning rate still decays to the end.

    Args:
        ends: The steps after which the model is validated, if there is time.
        earliest: The first step after which it can be.
        limit: With None, the schedule never changes.
    """

    def __init__(self, ends: list[int], earliest: int, limit: TimeLimit | None) -> None:
        self.planned = self.ends = ends
        self._earliest, self._limit = earliest, limit
        self._steps, self._seconds = 0, 0.0  # that have been timed
        self._is_warm = False
        self._least = limit.least_training() if limit else 0

    @property
    def total(self) -> int:
        return self.ends[-1]

    def end_after(self, history: History) -> int:
        """The last step of the round that follows these."""
        done = int(history[-1]["step"]) if history else 0
        return max(self.ends[min(len(history), len(self.ends) - 1)], done + 1)

    def steps_to_next_read(self) -> int:
        if self._limit is None:
            return STEPS_BETWEEN_READS
        if not self._seconds:
            return 1
        affordable = int(_SECONDS_BETWEEN_READS * self._steps / self._seconds)
        return max(1, min(affordable, self._steps, STEPS_BETWEEN_READS))

    def record(self, steps: int, seconds: float) -> None:
        """Note the pace. The first step also loads kernels and fills caches, so it does not count."""
        if self._is_warm:
            self._steps, self._seconds = self._steps + steps, self._seconds + seconds
        self._is_warm = True

    def agree(self, workers: Workers) -> None:
        """Take the first worker's plan and pace, so that all of them stop to read at the same steps."""
        self.ends, self._steps, self._seconds = workers.gather((self.ends, self._steps, self._seconds))[0]

    def replan(self, step: int, history: History) -> None:
        """Fit the rest to the time left, at the pace so far. It may grow again, but never past the plan."""
        if self._limit is None or not self._seconds:
            return
        pace = self._seconds / self._steps
        left, validation = self._limit.seconds_left(pace), self._limit.validation_steps * pace
        if history:
            validation = history[-1]["seconds"] - history[-1]["train_seconds"]
        rounds, planned = max(len(self.planned) - len(history), 1), self.planned[-1]
        if (planned - step) * pace + rounds * validation <= left:
            self.ends = self.planned
            return
        is_last = rounds * validation > _VALIDATING_SHARE * left
        training = max(left - validation * (1 if is_last else rounds), 0)
        steps = max(int(training / pace), math.ceil((self._least - self._seconds) / pace))
        total = min(max(step + steps, self._earliest), planned)
        ends = [total] if is_last else [end * total // planned for end in self.planned]
        self.ends = [max(end, self._earliest) for end in ends]
