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
from trainables.registry import MODELS, load_plugin, stored_plugins


def save_trainable(model: Trainable, name: str, folder: Path, plugins: dict[str, str]) -> None:
    """Write a model into `folder`, in place of whatever is there.

    Args:
        model: The trained model.
        name: Its name in the registry.
        folder: Where to write it.
        plugins: The source of each plug-in that it needs, by file name.
    """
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
    optional = [*sorted(length_fields(context.length).items()), ("decoding", model.decoding)]
    given = {field: value for field, value in optional if value}
    more = {"params": params, **given, "fills_budget": model.fills_budget}
    describe_model(folder, name, context.sentences, context.max_sentences, context.tokenizer, **more)


def load_trainable(folder: Path, cache: Path | None = None) -> Any:
    """A saved model, on the CPU and in evaluation mode, once its files match their checksums.

    Args:
        folder: The model's.
        cache: That of the training which it takes part in, if any, to find its features in.
    """
    stored = read_model_description(folder)
    plugins = stored_plugins(folder)
    check_files(folder, stored.get("files", {}))
    for name, source in plugins.items():
        load_plugin(name, source)
    reading = stored["sentences"], stored["max_sentences"], stored["tokenizer"]
    context = Context(*reading, folder / "assets", length=stored_length(stored), cache=cache)
    try:
        model = MODELS[stored["model"]](stored["params"], context)
        model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own for a bad file, and tokenizers a bare Exception
        raise InputError(f"The model in {folder} is damaged: {type(error).__name__}: {error}") from error
    model.decoding = stored.get("decoding", {})
    # A model that has a word budget but no `fills_budget` field was tuned and scored with its budget filled.
    model.fills_budget = stored.get("fills_budget", context.length.words is not None)
    return model.eval()


def detached(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies on the CPU: safetensors refuses tensors that share memory, as cuDNN's LSTM weights do."""
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
