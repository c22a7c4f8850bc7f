"""`audit --per-document`: a JSON line for each document."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from orchestrator.storage import open_storage
from trainables.corpus.columns import Column
from trainables.corpus.preparing import POSITION
from trainables.corpus.store import Corpus, Split
from trainables.errors import InputError


class DocumentLine(TypedDict):
    id: str
    sentences: int
    lead: float
    oracle: float
    oracle_indices: list[int]
    proportion: float | None  # None where the oracle scores 0


def check_destination(file: str, data: str) -> None:
    """Refuse a file that cannot or must not be written, before the corpus is prepared."""
    if "://" in file:
        return
    target = Path(file).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"--per-document needs a file in a folder that exists, not {file!r}.")
    if target.resolve() == Path(data).expanduser().resolve():
        raise InputError(f"--per-document would overwrite the corpus itself, {file}.")


def write_per_document(file: str, corpus: Corpus, parts: Sequence[Split]) -> None:
    """Write the documents of `parts`, which are one split of `corpus` or all of them, in input order."""
    lines = [json.dumps(_line(part, i), ensure_ascii=False) for part in parts for i in range(len(part))]
    if len(parts) > 1 and all((corpus.folder / n / f"{POSITION}.values").exists() for n in corpus.parts):
        positions = np.concatenate([Column(corpus.folder / n, POSITION, "<i8").values for n in corpus.parts])
        lines = [lines[index] for index in np.argsort(positions)]
    _write(file, "".join(f"{line}\n" for line in lines).encode())


def _line(part: Split, index: int) -> DocumentLine:
    assert part.oracle.picks is not None
    document, proportion = part.document(index), part.proportion[index]
    return {
        "id": document.id,
        "sentences": len(document.sentences),
        "lead": float(part.lead.mean[index]),
        "oracle": float(part.oracle.mean[index]),
        "oracle_indices": [pick for pick in part.oracle.picks[index].tolist() if pick >= 0],
        "proportion": None if np.isnan(proportion) else float(proportion),
    }


def _write(file: str, content: bytes) -> None:
    if "://" in file:
        folder, _, name = file.rpartition("/")
        open_storage(folder).write(name, content)
        return
    try:
        Path(file).expanduser().write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error
