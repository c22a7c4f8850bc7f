"""`model.json`, which says what a model folder holds."""

from pathlib import Path
from typing import Any

from trainables.errors import InputError
from trainables.formats import read_description, write_description

FORMAT = 1
DESCRIPTION = "model.json"


def describe_model(
    folder: Path, model: str, sentences: int, max_sentences: int, tokenizer: str, **more: Any
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    reading = {"sentences": sentences, "max_sentences": max_sentences, "tokenizer": tokenizer}
    write_description(folder / DESCRIPTION, FORMAT, {"model": model, **reading, **more})


def read_model_description(folder: Path) -> dict[str, Any]:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a model: it has no {DESCRIPTION}.")
    return read_description(folder / DESCRIPTION, FORMAT)
