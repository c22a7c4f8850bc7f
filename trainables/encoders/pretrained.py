"""Loading Hugging Face encoders: quietly, from safetensors only, and without running their code."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from trainables.errors import InputError
from trainables.formats import digest

logging.set_verbosity_error()
logging.disable_progress_bar()


def load_pretrained(name: str) -> Any:
    with _explained(name):
        return AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )


def load_tokenizer(name: str) -> tuple[Any, Any]:
    """The model's configuration, and its tokenizer."""
    with _explained(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        return config, AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_architecture(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)


def set_dropout(model: Any, share: float) -> None:
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = share


def fingerprint(model: Any) -> str:
    """From a few numbers of each weight. The pooler is unused, and random where a checkpoint has none."""
    weights = (weight for name, weight in model.named_parameters() if "pooler" not in name)
    return digest([weight.flatten()[-16:].tolist() for weight in weights])


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot load the pretrained encoder {name!r}: {reason}") from error
