"""From a model folder to a `Model`. Torch is imported only for a model that has weights."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainables.devices import check_device, one_thread, resolve_device
from trainables.errors import InputError
from trainables.inference.model import Model
from trainables.inference.pickers import (
    LeadPicker,
    LexRankPicker,
    Picker,
    RandomPicker,
    RoutedPicker,
    TrainedPicker,
)
from trainables.model_folder import (
    UNTRAINED,
    WEIGHTS,
    ModelDescription,
    check_files,
    read_model_description,
    stored_length,
)

_SMALL = 20_000_000  # bytes of weights: above any `light` model's, and below a four-layer BERT's

_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
# No spaces are added: the hyphens end the words beside them, and a word budget counts between spaces.
_ESCAPES = str.maketrans({bracket: escape for escape, bracket in _BRACKETS.items()})
_ESCAPE = re.compile("|".join(_BRACKETS), re.IGNORECASE)
_COMMON = 500  # a rank among the stems; in news, a bracket is among the first hundred


def load_summarizer(folder: Path, device: str | None = None) -> Model:
    """Load the model in a local folder. `leadsum.load_model` also finds one by other names.

    Args:
        folder: It holds `model.json`.
        device: "cpu", "cuda" or "cuda:N". By default, the GPU if there is one.

    Raises:
        InputError: If the folder holds no summariser, a file of it is damaged, or the device is absent.
    """
    check_device(device)
    stored = read_model_description(folder)
    model = Model(
        _picker(folder, stored, device),
        stored_length(stored),
        stored["max_sentences"],
        stored["tokenizer"],
        folder=folder.resolve(),
        label=str(folder),
    )
    if stored["model"] in UNTRAINED:
        return model
    if max(path.stat().st_size for path in folder.rglob(WEIGHTS)) < _SMALL:
        model = replace(model, threads=one_thread)
    return replace(model, respell=_bracket_spelling(folder, stored))


def _picker(folder: Path, stored: ModelDescription, device: str | None) -> Picker | LeadPicker:
    if stored["model"] == "lead":
        return LeadPicker(stored["sentences"])
    if stored["model"] == "lexrank":
        return LexRankPicker(stored["sentences"])
    if stored["model"] == "random":
        return RandomPicker(stored["sentences"], stored["seed"])
    device = resolve_device(device)
    if stored["model"] == "lead_classify_sum":
        check_files(folder, stored.get("files", {}))
        classifier, late = _load(folder / "classifier", device), _trained(folder / "late", device)
        return RoutedPicker(classifier, late, stored["cutoff"], stored["sentences"])
    return _trained(folder, device)


def _trained(folder: Path, device: str) -> TrainedPicker:
    trained = _load(folder, device)
    if not hasattr(trained, "pick"):
        raise InputError(f"{folder} holds a classifier. Name the model folder that it lies in.")
    return TrainedPicker(trained)


def _load(folder: Path, device: str) -> Any:
    from trainables.summarizers.ensemble import load_saved

    return load_saved(folder).requires_grad_(False).to(device)


def _bracket_spelling(folder: Path, stored: ModelDescription) -> Callable[[str], str]:
    """A function that spells a sentence's brackets as the model's training corpus did.

    Some tokenisers write `(` as `-lrb-`, which a model then learns as a word. The vocabulary tells: `lrb` is
    common in it, or absent. If it is rare, or the model has no vocabulary, sentences are left as they are.
    """
    from trainables.context import Context
    from trainables.encoders.vocabulary import Vocabulary
    from trainables.rouge.tokenizers import get_tokenizer

    if "members" in stored:
        folder /= stored["members"][0]["folder"]
    elif stored["model"] == "lead_classify_sum":
        folder /= "late"
    tokenizer, length = stored["tokenizer"], stored_length(stored)
    try:
        vocabulary = Vocabulary(Context(0, 0, tokenizer, folder / "assets", length=length))
    except FileNotFoundError:
        return str
    stem = (get_tokenizer(tokenizer).hashes("lrb") >> 32).astype("uint32")
    rank = vocabulary.look_up(stem, len(vocabulary.stems))[0][0]
    if rank == 0:
        return _unescaped
    return _escaped if rank <= _COMMON else str


def _escaped(sentence: str) -> str:
    return sentence.translate(_ESCAPES)


def _unescaped(sentence: str) -> str:
    if "-" not in sentence:
        return sentence
    return _ESCAPE.sub(lambda match: _BRACKETS.get(match[0].lower(), match[0]), sentence)
