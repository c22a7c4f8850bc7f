"""What it takes to go on exactly where training stopped: a folder for each round, `state.json` last."""

import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from trainables.errors import InputError
from trainables.formats import file_digest, read_description, write_description
from trainables.saved import detached

FORMAT = 1
_TENSORS, _STATE = "tensors.safetensors", "state.json"
History = list[dict[str, float]]  # the metrics of each round


def save_checkpoint(
    folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer, history: History
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for parameter, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{parameter}/{name}": tensor for name, tensor in state.items()}
    path = folder / str(len(history))
    path.mkdir(parents=True, exist_ok=True)
    (path / _TENSORS).write_bytes(safetensors.torch.save(detached(tensors)))
    write_description(path / _STATE, FORMAT, {"history": history, "sha256": file_digest(path / _TENSORS)})
    keep_only(folder, {len(history) - 1, len(history)})  # the previous one stays, in case this one is damaged


def restore_checkpoint(folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> History:
    """Load the latest whole checkpoint, and return its history; with none, change nothing."""
    for path in sorted(folder.glob("[0-9]*"), key=lambda path: -int(path.name)):
        try:
            state = read_description(path / _STATE, FORMAT)
            if file_digest(path / _TENSORS) == state["sha256"]:
                _load(safetensors.torch.load_file(path / _TENSORS), model, optimizer)
                return state["history"]
        except (FileNotFoundError, InputError):
            continue
    return []


def keep_only(folder: Path, rounds: set[int]) -> None:
    for path in folder.glob("[0-9]*"):
        if int(path.name) not in rounds:
            shutil.rmtree(path)


def _load(tensors: dict[str, torch.Tensor], model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    weights: dict[str, Any] = {}
    moments: dict[int, dict[str, Any]] = {}
    for key, tensor in tensors.items():
        match key.split("/"):
            case ["model", name]:
                weights[name] = tensor
            case ["optimizer", parameter, name]:
                moments.setdefault(int(parameter), {})[name] = tensor.clone()
    model.load_state_dict(weights)
    optimizer.load_state_dict({"state": moments, "param_groups": optimizer.state_dict()["param_groups"]})
