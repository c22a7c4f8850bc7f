"""A saved model: `model.json`, `weights.safetensors` and `assets/`. Nothing in it is pickled."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from trainables.base import Trainable
from trainables.context import Context
from trainables.errors import InputError
from trainables.model_folder import (
    WEIGHTS,
    check_files,
    describe_model,
    length_fields,
    read_model_description,
    stored_length,
)
from trainables.plugins import load_plugin, stored_plugins
from trainables.registry import MODELS


def save_trainable(model: Trainable, name: str, folder: Path, plugins: dict[str, str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for asset, source in model.context.assets.items():
        shutil.copytree(source, folder / "assets" / asset)
    for file, code in plugins.items():
        (folder / "plugins").mkdir(exist_ok=True)
        (folder / "plugins" / file).write_bytes(code.encode())
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(detached(model.state_dict())))
    context = model.context
    params = asdict(model.encoder.config) | asdict(model.config)  # defaults too, since they may change
    describe_model(
        folder,
        name,
        context.sentences,
        context.max_sentences,
        context.tokenizer,
        params=params,
        **_decoding(model),
    )


def _decoding(model: Trainable) -> dict[str, object]:
    settings = dict(sorted(length_fields(model.context.length).items())) | {"decoding": model.decoding}
    return {name: value for name, value in settings.items() if value} | {"fills_budget": model.fills_budget}


def load_trainable(folder: Path) -> Any:
    stored = read_model_description(folder)
    plugins = stored_plugins(folder)
    check_files(folder, stored.get("files", {}))
    for name, source in plugins.items():
        load_plugin(name, source)
    reading = stored["sentences"], stored["max_sentences"], stored["tokenizer"]
    context = Context(*reading, folder / "assets", length=stored_length(stored))
    try:
        model = MODELS[stored["model"]](stored["params"], context)
        model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own for a bad file, and tokenizers a bare Exception
        raise InputError(f"The model in {folder} is damaged: {type(error).__name__}: {error}") from error
    model.decoding = stored.get("decoding", {})
    # One that has a budget of its own, and does not say, was tuned and scored with that budget filled.
    model.fills_budget = stored.get("fills_budget", context.length.words is not None)
    return model.eval()


def detached(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies on the CPU: safetensors refuses tensors that share memory, as cuDNN's LSTM weights do."""
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
