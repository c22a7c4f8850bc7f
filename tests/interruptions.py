"""Runs that die between validations."""

from contextlib import contextmanager

import pytest

from tests.bench import finish
from trainables.training import checkpoints, schedule


class MachineLostError(Exception):
    pass


@contextmanager
def checkpoints_every(steps):
    """The clock always says that one is due."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "STEPS_BETWEEN_READS", steps)
        patch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
        yield


def watch_steps(loop, dying_at=None):
    """The list of the steps that `loop` will have taken. Each waits for the writer, so none is skipped."""
    taken, step = [], loop.step

    def watched(number):
        loop._writer.wait()
        if number == dying_at:
            raise MachineLostError
        taken.append(number)
        return step(number)

    loop.step = watched
    return taken


def die_at(step, loop):
    watch_steps(loop, dying_at=step)
    with checkpoints_every(2), pytest.raises(MachineLostError):
        finish(loop)
