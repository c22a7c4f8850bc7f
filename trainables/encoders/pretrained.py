"""Loading Hugging Face encoders: quietly, from safetensors only, and without running their code."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from trainables.encoders.hub import model_folder
from trainables.errors import InputError
from trainables.rouge.tokenizers import get_tokenizer

# A configuration may name a kernel on the Hub, which transformers would fetch and import. With None it takes
# torch's own: for attention, sdpa where the architecture has it, and otherwise eager.
_OWN_CODE = {"trust_remote_code": False, "attn_implementation": None, "experts_implementation": None}
_KERNEL_KEYS = re.compile(
    r'"(quantization_config|_?(?:attn|experts)_implementation(?:_internal)?)": (?!null)'
)
_KERNEL_FAMILIES = ("mra", "rwkv", "sam3_video", "yoso")  # on a GPU, these fetch one whatever they are told

logging.set_verbosity_error()
logging.disable_progress_bar()


def load_pretrained(
    name: str, revision: str | None = None, kind: Any = AutoModel, dtype: torch.dtype = torch.float32
) -> Any:
    """A model with its pretrained weights.

    Args:
        name: A folder, or a name on the Hugging Face Hub.
        revision: Its commit on the Hub.
        kind: One of transformers' auto classes. By default, that of an encoder with no head.
        dtype: Of the weights.
    """
    folder = model_folder(name, revision)
    with _explained(name):
        config = _configuration(folder)
        _check_weights(folder, config)
        return kind.from_pretrained(folder, config=config, use_safetensors=True, dtype=dtype, **_OWN_CODE)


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
    """The encoder that the configuration in `folder` describes, with random weights."""
    with _explained(str(folder)):
        return AutoModel.from_config(_configuration(folder), dtype=torch.float32, **_OWN_CODE)


def stem_vectors(
    name: str, tokenizer: str, width: int, revision: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The stems that are whole words of a Hugging Face encoder, and its vectors for them, reduced by PCA."""
    pieces = load_tokenizer(name, revision)[1].get_vocab()
    table = load_pretrained(name, revision).get_input_embeddings().weight.detach().numpy()
    rows: dict[int, int] = {}
    for piece, row in sorted(pieces.items(), key=lambda item: item[1]):  # the commonest form of a stem wins
        word = piece.lstrip("Ġ▁")
        if word.isalnum() and len(hashes := get_tokenizer(tokenizer).hashes(word)) == 1:
            rows.setdefault((int(hashes[0]) >> 32) & 0xFFFFFFFF, row)
    vectors = table[list(rows.values())]
    vectors = vectors - vectors.mean(axis=0)
    reduced = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :width]
    return np.array(list(rows), np.uint32), reduced / reduced.std()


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
