"""`model.json`, which says what a model folder holds and gives the checksum of each of its files."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from types import UnionType
from typing import Any, NotRequired, TypedDict, cast

from trainables.errors import InputError
from trainables.formats import digest, file_digest, read_description, write_description
from trainables.length import Length
from trainables.settings import Params

FORMAT = 2  # format 1 has no checksums, word budget or decoding settings
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
ENSEMBLE = "ensemble"  # the system, and its kind of model
UNTRAINED = ("lead", "lexrank", "random")  # the kinds of model that have no weights
CARD = "README.md"  # it has no checksum, since people edit it

_PARTS = (WEIGHTS, "assets", "plugins")
_FIELDS = {"model": str, "sentences": int, "max_sentences": int, "tokenizer": str}
_FURTHER_FIELDS: dict[str, dict[str, type | UnionType]] = {
    "lead": {},
    "lexrank": {},
    "random": {"seed": int},
    "lead_classify_sum": {"cutoff": int | float},
}
_REMEDY = "Copy the model again, or rerun its study, which restores it."


class Member(TypedDict):
    folder: str  # a model's, within the ensemble's
    weight: float


class ModelDescription(TypedDict):
    """The content of `model.json`."""

    format: int
    model: str  # a name in the registry, one of UNTRAINED, lead_classify_sum or ensemble
    sentences: int
    max_sentences: int
    tokenizer: str
    words: NotRequired[int | None]
    auto_length: NotRequired[bool]
    fills_budget: NotRequired[bool]  # whether it was trained for recall
    params: NotRequired[Params]  # of a trained model
    decoding: NotRequired[dict[str, float]]  # what it chose on validation
    seed: NotRequired[int]  # of random
    cutoff: NotRequired[float]  # of lead_classify_sum
    members: NotRequired[list[Member]]  # of an ensemble, heaviest first
    files: NotRequired[dict[str, str]]  # the SHA-256 of each


def describe_model(
    folder: Path, model: str, sentences: int, max_sentences: int, tokenizer: str, **more: Any
) -> None:
    """Write `model.json`. Call it last: it records the files that are in the folder, nested models too."""
    folder.mkdir(parents=True, exist_ok=True)
    reading = {"sentences": sentences, "max_sentences": max_sentences, "tokenizer": tokenizer}
    files = {name: file_digest(folder / name) for name in _files(folder)}
    content = {"model": model, **reading, **more, "files": files}
    write_description(folder / DESCRIPTION, FORMAT, content | {"checksum": digest(content)})


def read_model_description(folder: Path) -> ModelDescription:
    """The content of `model.json`, with the fields that its kind of model needs."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise InputError(f"{folder} is not a model: it has no {DESCRIPTION}.")
    stored = read_description(path, FORMAT)
    fields = _FIELDS | _FURTHER_FIELDS.get(str(stored.get("model")), {"params": dict})
    if stored["format"] > 1:
        fields["files"] = dict
    for name, kind in fields.items():
        if not isinstance(stored.get(name), kind):
            raise InputError(f"{path} is damaged: it has no valid {name!r}. {_REMEDY}")
    checksum = stored.pop("checksum", None)
    if checksum and checksum != digest({name: value for name, value in stored.items() if name != "format"}):
        raise InputError(
            f"The model is damaged: {path} does not match its checksum. {_REMEDY} "
            'If you edited it on purpose, remove its "checksum".'
        )
    return cast(ModelDescription, stored)


def stored_length(stored: ModelDescription) -> Length:
    """The length that a saved model's study asked for."""
    return Length(None if stored.get("auto_length") else stored["sentences"], stored.get("words"))


def length_fields(length: Length) -> dict[str, Any]:
    """How `model.json` records a length, beside its `sentences`, which is K even if the model may choose."""
    return {"words": length.words, "auto_length": length.is_auto}


def copy_decoding(source: Path, folder: Path) -> None:
    """Give the model in `folder` the settings that the one in `source` chose on validation."""
    stored: dict[str, Any] = dict(read_model_description(folder))
    del stored["format"], stored["files"]
    stored["decoding"] = read_model_description(source).get("decoding", {})
    describe_model(folder, **stored)


def check_files(folder: Path, checksums: Mapping[str, str]) -> None:
    """Refuse a model of which a file is missing or changed. `checksums` are SHA-256, by name in `folder`."""
    for name, checksum in checksums.items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise InputError(f"{folder / DESCRIPTION} is damaged: {name!r} lies outside the model's folder.")
        if not (folder / name).is_file():
            raise InputError(f"The model is damaged: {folder / name} is missing. {_REMEDY}")
        if file_digest(folder / name) != checksum:
            raise InputError(f"The model is damaged: {folder / name} does not match its checksum. {_REMEDY}")


def _files(folder: Path) -> list[str]:
    """The files that get checksums: not the card, nor what other programs leave, such as `.DS_Store`."""
    parts = [folder / part for part in _PARTS] + [path.parent for path in folder.glob(f"*/{DESCRIPTION}")]
    paths = [path for part in parts for path in (part, *part.rglob("*")) if path.is_file()]
    names = [path.relative_to(folder) for path in paths if path.name != CARD]
    return sorted(n.as_posix() for n in names if not any(p.startswith((".", "__pycache__")) for p in n.parts))
