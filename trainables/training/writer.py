"""Writing a trial's folder while training goes on: `checkpoints/`, and the best models in `rounds/`."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import Tensor

from trainables.training.checkpoints import Checkpoint, History, write_state, write_tensors

CHECKPOINT_SECONDS = 600.0  # of training, which is about the most that the loss of a machine costs


def best_round(history: History) -> int:
    """Counted from 1. The earliest wins a tie."""
    return 1 + int(np.argmax([metrics["score"] for metrics in history]))


class TrialWriter:
    """One write at a time, each followed by `publish`. A write that fails raises in the next call."""

    def __init__(self, folder: Path, publish: Callable[[], None], keep_first: bool) -> None:
        self.checkpoints, self._rounds = folder / "checkpoints", folder / "rounds"
        self._publish, self._keep_first = publish, keep_first
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None
        self._checksum = ""
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        """Whether it is time for a checkpoint. A slow storage gets fewer, rather than hold training up."""
        if self._thread and self._thread.is_alive():
            return False
        self._finish()
        return time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS

    def save_within_round(self, tensors: dict[str, Tensor], checkpoint: Checkpoint) -> None:
        """In the background."""

        def write() -> None:
            path = self.checkpoints / checkpoint.name
            write_state(path, checkpoint, write_tensors(path, tensors))
            steps = [int(other.name.removeprefix("step-")) for other in self.checkpoints.glob("step-*")]
            last_two = sorted(step for step in steps if step <= checkpoint.step)[-2:]
            _keep_only(self.checkpoints, "step-*", {f"step-{step}" for step in last_two})

        self._start(write)

    def begin_checkpoint(self, tensors: dict[str, Tensor], round_number: int) -> None:
        """Write the bulk of a round's checkpoint in the background, while the model is validated."""

        def write() -> None:
            self._checksum = write_tensors(self.checkpoints / str(round_number), tensors)

        self._start(write)

    def end_round(self, checkpoint: Checkpoint, save_model: Callable[[Path], None]) -> None:
        """Complete that checkpoint, and save the model if it is the best. Returns once all is published."""
        self._finish()
        history = checkpoint.history
        if best_round(history) == len(history):
            shutil.rmtree(self._rounds / checkpoint.name, ignore_errors=True)
            save_model(self._rounds / checkpoint.name)
        write_state(self.checkpoints / checkpoint.name, checkpoint, self._checksum)
        # The previous checkpoint stays, with its best model, in case this one is damaged.
        _keep_only(self.checkpoints, "*", {str(len(history) - 1), checkpoint.name})
        kept = {best_round(history), best_round(history[:-1] or history)}
        if self._keep_first:
            kept.add(1)
        _keep_only(self._rounds, "*", set(map(str, kept)))
        self._publish()
        self._saved_at = time.monotonic()

    def wait(self, seconds: float | None = None) -> None:
        """Until nothing is being written, or for at most `seconds`."""
        if self._thread:
            self._thread.join(seconds)

    def _start(self, write: Callable[[], None]) -> None:
        def run() -> None:
            try:
                write()
                self._publish()
            except Exception as error:
                self._error = error

        self._finish()
        self._saved_at = time.monotonic()
        # Unlike an executor's thread, a daemon does not delay Ctrl-C while it waits out an outage.
        self._thread = threading.Thread(target=run, name="leadsum-checkpoint", daemon=True)
        self._thread.start()

    def _finish(self) -> None:
        self.wait()
        if self._error:
            raise self._error


def _keep_only(folder: Path, pattern: str, names: set[str]) -> None:
    for path in folder.glob(pattern):
        if path.is_dir() and path.name not in names:
            shutil.rmtree(path)
