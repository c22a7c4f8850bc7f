"""Saving and restoring all that it takes to go on exactly where training stopped.

A trial's folder holds `checkpoints/`, and its best models in `rounds/`. A checkpoint is a folder: `<round>/`
at the end of a round, and `step-<step>/` within one. Its `state.json` is written last, and holds the checksum
of its tensors.
"""

import hashlib
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from trainables.base import Trainable
from trainables.errors import InputError
from trainables.formats import file_digest, read_description, write_description
from trainables.saved import detached
from trainables.training.workers import Workers

FORMAT = 1
CHECKPOINT_SECONDS = 600.0  # of training, which is about the most that the loss of a machine costs
_TENSORS, _STATE = "tensors.safetensors", "state.json"

History = list[dict[str, float]]  # the metrics of each round


def best_round(history: History) -> int:
    """The round with the highest score, counted from 1. The earliest wins a tie."""
    return 1 + int(np.argmax([metrics["score"] for metrics in history]))


@dataclass(kw_only=True)
class RoundProgress:
    """How far one worker has got within a round."""

    step: int  # the next one
    micro_batch: int
    losses: list[float] = field(default_factory=list)  # of the round's steps so far
    seconds: float = 0.0
    generators: dict[str, str] = field(default_factory=dict)  # torch's states in hex, by type of device


def own_progress(stored: list[RoundProgress], workers: Workers) -> RoundProgress:
    """This worker's part of a checkpoint.

    Another number of workers cannot go on with the same dropout, but does keep the round's mean loss.
    """
    if len(stored) == workers.count:
        return stored[workers.rank]
    first, losses = stored[0], np.mean([progress.losses for progress in stored], axis=0).tolist()
    return RoundProgress(step=first.step, micro_batch=first.micro_batch, losses=losses, seconds=first.seconds)


def generator_states(device: torch.device) -> dict[str, str]:
    """The states of torch's random generators, for `RoundProgress.generators`."""
    states = {"cpu": torch.get_rng_state()}
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return {kind: state.numpy().tobytes().hex() for kind, state in states.items()}


def set_generators(progress: RoundProgress, seed: int, workers: Workers) -> None:
    """Restore torch's random generators. With no stored state, they are seeded from the step."""
    torch.manual_seed(np.random.SeedSequence([seed, progress.step, workers.rank]).generate_state(1)[0])
    for kind, text in progress.generators.items():
        state = torch.frombuffer(bytearray.fromhex(text), dtype=torch.uint8)
        if kind == "cpu":
            torch.set_rng_state(state)
        elif workers.device.type == "cuda":
            torch.cuda.set_rng_state(state, workers.device)


@dataclass(frozen=True)
class Checkpoint:
    """All of a checkpoint but its tensors."""

    history: History = field(default_factory=list)
    decoding: dict[str, float] = field(default_factory=dict)
    workers: list[RoundProgress] = field(default_factory=list)  # by rank; none at the end of a round

    @property
    def name(self) -> str:
        return f"step-{self.step}" if self.workers else str(len(self.history))

    @property
    def step(self) -> int:
        if self.workers:
            return self.workers[0].step
        return int(self.history[-1]["step"]) if self.history else 0

    @property
    def is_final(self) -> bool:
        """Whether training has taken its last step."""
        return bool(self.history) and self.history[-1]["step"] == self.history[-1]["steps"]


def snapshot(model: Trainable, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """The weights and the optimiser's state, copied to the host, where training does not change them."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for parameter, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{parameter}/{name}": tensor for name, tensor in state.items()}
    return detached(tensors)


def restore_checkpoint(folder: Path, model: Trainable, optimizer: torch.optim.Optimizer) -> Checkpoint:
    """Load the latest whole checkpoint. With none, change nothing and return an empty one."""
    stored = []
    for path in folder.glob(f"*/{_STATE}"):
        with suppress(InputError):
            state = read_description(path, FORMAT)
            workers = [RoundProgress(**progress) for progress in state.get("workers", [])]
            checkpoint = Checkpoint(state["history"], state.get("decoding", {}), workers)
            stored.append((checkpoint, path.with_name(_TENSORS), state["sha256"]))
    for checkpoint, tensors, checksum in sorted(stored, key=lambda entry: -entry[0].step):
        if tensors.exists() and file_digest(tensors) == checksum:
            loaded = safetensors.torch.load_file(tensors)
            if checkpoint.history or _fits(loaded, model):
                _load(loaded, model, optimizer)
                model.decoding.update(checkpoint.decoding)
                return checkpoint
    return Checkpoint()


def _fits(tensors: dict[str, Tensor], model: Trainable) -> bool:
    """Whether these weights have the model's shapes.

    A trial saves its vocabulary with its first round. If it resumes before that, under another version of
    leadsum, the vocabulary may have another size.
    """
    return all(tensors[f"model/{name}"].shape == own.shape for name, own in model.state_dict().items())


def _load(tensors: dict[str, Tensor], model: Trainable, optimizer: torch.optim.Optimizer) -> None:
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        match key.split("/"):
            case ["model", name]:
                weights[name] = tensor
            case ["optimizer", parameter, name]:
                moments.setdefault(int(parameter), {})[name] = tensor.clone()
    model.load_state_dict(weights)
    optimizer.load_state_dict({"state": moments, "param_groups": optimizer.state_dict()["param_groups"]})


class TrialWriter:
    """Writes a trial's folder while training goes on. A write that fails raises in the next call.

    Args:
        folder: The trial's.
        publish: Called after each write, such as to upload the folder.
        keep_first: Whether to keep the first round's model besides the best.
    """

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
        """Write a checkpoint in the background, and keep only it and the one before."""

        def write() -> None:
            path = self.checkpoints / checkpoint.name
            _write_state(path, checkpoint, _write_tensors(path, tensors))
            steps = [int(other.name.removeprefix("step-")) for other in self.checkpoints.glob("step-*")]
            last_two = sorted(step for step in steps if step <= checkpoint.step)[-2:]
            _keep_only(self.checkpoints, "step-*", {f"step-{step}" for step in last_two})

        self._start(write)

    def begin_checkpoint(self, tensors: dict[str, Tensor], round_number: int) -> None:
        """Write the bulk of a round's checkpoint in the background, while the model is validated."""

        def write() -> None:
            self._checksum = _write_tensors(self.checkpoints / str(round_number), tensors)

        self._start(write)

    def end_round(self, checkpoint: Checkpoint, save_model: Callable[[Path], None]) -> None:
        """Complete that checkpoint, and save the model if it is the best. Returns once all is published."""
        self._finish()
        history = checkpoint.history
        if best_round(history) == len(history):
            shutil.rmtree(self._rounds / checkpoint.name, ignore_errors=True)
            save_model(self._rounds / checkpoint.name)
        _write_state(self.checkpoints / checkpoint.name, checkpoint, self._checksum)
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


def _write_tensors(path: Path, tensors: dict[str, Tensor]) -> str:
    """Begin the checkpoint at `path`, and return the checksum that `_write_state` completes it with."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    data = safetensors.torch.save(tensors)
    (path / _TENSORS).write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def _write_state(path: Path, checkpoint: Checkpoint, checksum: str) -> None:
    write_description(path / _STATE, FORMAT, asdict(checkpoint) | {"sha256": checksum})


def _keep_only(folder: Path, pattern: str, names: set[str]) -> None:
    for path in folder.glob(pattern):
        if path.is_dir() and path.name not in names:
            shutil.rmtree(path)
