"""Loading Hugging Face encoders: quietly, from safetensors only, and without running their code."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from trainables.encoders.hub import model_folder
from trainables.errors import InputError
from trainables.formats import digest

_FULL_ATTENTION = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")

logging.set_verbosity_error()
logging.disable_progress_bar()


def load_pretrained(name: str, revision: str | None = None) -> Any:
    folder = model_folder(name, revision)
    with _explained(name):
        return AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )


def load_tokenizer(name: str, revision: str | None = None) -> tuple[Any, Any]:
    """The model's configuration, and its tokenizer."""
    folder = model_folder(name, revision)
    with _explained(name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # which would read every word as unknown
        raise InputError(f"The pretrained encoder {name!r} has no vocabulary. Save its tokenizer beside it.")
    return config, tokenizer


def load_architecture(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)


def usable_positions(model: Any) -> int:
    """RoBERTa and its kin number positions from after the padding's: of their 514, 512 are left."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return model.config.max_position_embeddings - (0 if padding is None else padding + 1)


def attention_mask(model: Any, attended: torch.Tensor) -> torch.Tensor:
    """Given [windows, tokens], transformers waits for the GPU to learn whether any token is padding.

    It takes a mask of four dimensions as it is. That is right only where all layers attend to all tokens.
    """
    if model.config.model_type not in _FULL_ATTENTION:
        return attended.long()
    bias = torch.zeros_like(attended, dtype=torch.float32).masked_fill_(~attended, -torch.inf)
    return bias[:, None, None, :]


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
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot load the pretrained encoder {name!r}: {reason}") from error
