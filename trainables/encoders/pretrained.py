"""Loading Hugging Face encoders: quietly, from safetensors only, and without running their code."""

import contextlib
import json
import re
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
# A configuration may name a kernel on the Hub, which transformers would fetch and import. With None it takes
# torch's own: for attention, sdpa where the architecture has it, and otherwise eager.
_OWN_CODE = {"trust_remote_code": False, "attn_implementation": None, "experts_implementation": None}
_KERNEL_KEYS = re.compile(
    r'"(quantization_config|_?(?:attn|experts)_implementation(?:_internal)?)": (?!null)'
)
_KERNEL_FAMILIES = ("mra", "rwkv", "sam3_video", "yoso")  # on a GPU, these fetch one whatever they are told

logging.set_verbosity_error()
logging.disable_progress_bar()


def load_pretrained(name: str, revision: str | None = None) -> Any:
    folder = model_folder(name, revision)
    with _explained(name):
        config = _configuration(folder)
        _check_weights(folder, config)
        return AutoModel.from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, **_OWN_CODE
        )


def load_tokenizer(name: str, revision: str | None = None) -> tuple[Any, Any]:
    """The model's configuration, and its tokenizer."""
    folder = model_folder(name, revision)
    with _explained(name):
        config = _configuration(folder)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # which would read every word as unknown
        raise InputError(f"The pretrained encoder {name!r} has no vocabulary. Save its tokenizer beside it.")
    return config, tokenizer


def load_architecture(folder: Path) -> Any:
    with _explained(str(folder)):
        return AutoModel.from_config(_configuration(folder), dtype=torch.float32, **_OWN_CODE)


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


def _configuration(folder: Path) -> Any:
    config = AutoConfig.from_pretrained(folder, output_attentions=False, **_OWN_CODE)  # sdpa gives none
    if found := _KERNEL_KEYS.search(json.dumps(config.to_dict(), default=str)):  # at any depth
        raise ValueError(
            f"its config.json sets {found[1]}, for which transformers may download and run code."
        )
    if config.model_type in _KERNEL_FAMILIES and torch.cuda.is_available():
        raise ValueError(f"on a GPU, transformers downloads and runs code for {config.model_type} models.")
    return config


def _check_weights(folder: Path, config: Any) -> None:
    """Despite `use_safetensors`, transformers unpickles a file that the configuration or an index names."""
    files = [getattr(config, "transformers_weights", None) or "model.safetensors.index.json"]
    if files[0].endswith(".safetensors.index.json"):
        index = folder / files.pop()
        files += json.loads(index.read_bytes()).get("weight_map", {}).values() if index.exists() else []
    for file in files:
        if not file.endswith(".safetensors"):
            raise ValueError(f"its weights are in {file}, and only safetensors are read.")


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot load the pretrained encoder {name!r}: {reason}") from error
