"""What it takes to go on exactly where training stopped.

A checkpoint is a folder: `<round>/` at the end of a round, and `step-<step>/` within one. Its `state.json`
is written last, and holds the checksum of its tensors.
"""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from trainables.base import Trainable
from trainables.errors import InputError
from trainables.formats import file_digest, read_description, write_description
from trainables.saved import detached
from trainables.training.progress import RoundProgress

FORMAT = 1
_TENSORS, _STATE = "tensors.safetensors", "state.json"
History = list[dict[str, float]]  # the metrics of each round


def is_finished(history: History) -> bool:
    return bool(history) and history[-1]["step"] == history[-1]["steps"]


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


def snapshot(model: Trainable, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """Copies on the host, which training does not change while they are written."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for parameter, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{parameter}/{name}": tensor for name, tensor in state.items()}
    return detached(tensors)


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> str:
    """Begin the checkpoint at `path`, and return the checksum that `write_state` completes it with."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    data = safetensors.torch.save(tensors)
    (path / _TENSORS).write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def write_state(path: Path, checkpoint: Checkpoint, checksum: str) -> None:
    write_description(path / _STATE, FORMAT, asdict(checkpoint) | {"sha256": checksum})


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
    """A trial saves its vocabulary with its first round. Before that, an upgrade may change its size."""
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
