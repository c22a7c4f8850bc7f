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
        deadline: When the trial's own share of the time is up.
        validation_steps: The training steps that a validation is expected to cost, until one has been timed.
        run_ends: When the whole run has to have ended.
        final_stages_seconds: What the stages after training are expected to take.
        step_seconds: What a step is expected to take. If it is slower, those stages will be slower too.
        testing_seconds: The part of those stages that runs this model, and slows down as much as its steps.
    """

    deadline: float
    validation_steps: float = 0
    run_ends: float = math.inf
    final_stages_seconds: float = 0
    step_seconds: float = 1
    testing_seconds: float = 0

    def seconds_left(self, step_seconds: float) -> float:
        """The time that is left to a trial whose steps take `step_seconds` each."""
        slowdown, others = step_seconds / self.step_seconds, self.final_stages_seconds - self.testing_seconds
        reserved = slowdown * self.testing_seconds + min(slowdown, _MOST_SLOWDOWN) * others
        return min(self.deadline, self.run_ends - reserved) - time.time()

    def least_training(self) -> float:
        """The seconds that a trial which starts now trains for, however slow its first steps are.

        Batches differ several times in length, so a few steps say little about the speed.
        """
        planned = self.deadline - time.time() - self.validation_steps * self.step_seconds
        return max(planned / 2, _LEAST_SECONDS)


class Schedule:
    """When a trial validates and ends.

    A trial that runs late is not cut off but made shorter, so that its learning rate still decays to the end.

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
        """How many steps to take before the losses and the clock are read again."""
        if self._limit is None:
            return STEPS_BETWEEN_READS
        if not self._seconds:
            return 1
        affordable = int(_SECONDS_BETWEEN_READS * self._steps / self._seconds)
        return max(1, min(affordable, self._steps, STEPS_BETWEEN_READS))

    def record(self, steps: int, seconds: float) -> None:
        """Note how long some steps took. The first also loads kernels and fills caches, so is left out."""
        if self._is_warm:
            self._steps, self._seconds = self._steps + steps, self._seconds + seconds
        self._is_warm = True

    def synchronize(self, workers: Workers) -> None:
        """Take the first worker's plan and timings, so that all workers stop to read at the same steps."""
        self.ends, self._steps, self._seconds = workers.gather((self.ends, self._steps, self._seconds))[0]

    def replan(self, step: int, history: History) -> None:
        """Fit the rest to the time left, at the speed so far. It may grow again, but never past the plan."""
        if self._limit is None or not self._seconds:
            return
        step_seconds = self._seconds / self._steps
        left = self._limit.seconds_left(step_seconds)
        validation = self._limit.validation_steps * step_seconds
        if history:
            validation = history[-1]["seconds"] - history[-1]["train_seconds"]
        rounds, planned = max(len(self.planned) - len(history), 1), self.planned[-1]
        if (planned - step) * step_seconds + rounds * validation <= left:
            self.ends = self.planned
            return
        is_last = rounds * validation > _VALIDATING_SHARE * left
        training = max(left - validation * (1 if is_last else rounds), 0)
        steps = max(int(training / step_seconds), math.ceil((self._least - self._seconds) / step_seconds))
        total = min(max(step + steps, self._earliest), planned)
        ends = [total] if is_last else [end * total // planned for end in self.planned]
        self.ends = [max(end, self._earliest) for end in ends]
