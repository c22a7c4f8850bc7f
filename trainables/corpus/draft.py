"""A corpus that is being written, and has no description yet."""

import functools
import hashlib
import logging
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from trainables.corpus.chunks import CLUES, KINDS, Chunk
from trainables.corpus.columns import Column, Rows, append_rows
from trainables.corpus.description import Part, Skipped
from trainables.corpus.document import Document
from trainables.corpus.duplicates import find_copies, joined
from trainables.corpus.example import Example
from trainables.corpus.split import BASELINES, SINCE_FORMAT_3, Split
from trainables.errors import InputError

_PROGRESS_SECONDS = 5
_NO_TEXT = functools.partial(Document, "", ())
_log = logging.getLogger("leadsum")


class Draft:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tallies: dict[str, Counter[str]] = {}  # of each part that has a document
        self.skipped: list[Skipped] = []

    def write(self, chunks: Iterable[Chunk], verb: str) -> None:
        """Append the chunks' columns, and say every few seconds how many documents are done."""
        done, reported = 0, time.monotonic()
        for chunk in chunks:
            self.skipped += chunk.skipped
            if chunk.documents:
                (self.folder / chunk.part).mkdir(parents=True, exist_ok=True)
                self.tallies.setdefault(chunk.part, Counter()).update(chunk.tally)
                for name, rows in chunk.columns.items():
                    append_rows(self.folder / chunk.part, name, rows)
            done += chunk.documents
            if time.monotonic() - reported >= _PROGRESS_SECONDS:
                _log.info("%s %s documents so far", verb, f"{done:,}")
                reported = time.monotonic()

    def clear(self) -> None:
        """Forget what has been written."""
        for name in self.tallies:
            shutil.rmtree(self.folder / name)
        self.tallies, self.skipped = {}, []

    def label(self, group_field: str | None) -> None:
        """Write the columns `copy` and `group`, once every document has been written."""
        sketches, values = (
            [Column(self.folder / name, clue, kind) for name in self.tallies] for clue, kind in CLUES.items()
        )
        copies = find_copies(np.concatenate([column.table() for column in sketches]))
        groups = copies
        if group_field:
            rows = (column[row].tobytes() for column in values for row in range(len(column.ends)))
            groups = _groups(rows, copies)
            if not any(len(column.values) for column in values):
                raise InputError(f"No document has a value in the group field {group_field!r}.")
        ends = np.cumsum([len(column.ends) for column in sketches])[:-1]
        for column, labels in (("copy", copies), ("group", groups)):
            for name, own in zip(self.tallies, np.split(labels.astype("<i8"), ends), strict=True):
                append_rows(self.folder / name, column, Rows(own, np.ones_like(own)))
        for file in [file for clue in CLUES for file in self.folder.glob(f"*/{clue}.*")]:
            file.unlink()

    def part(self, name: str) -> Split:
        """Its documents, without their lead and oracle."""
        kinds = {c: kind for c, kind in (KINDS | SINCE_FORMAT_3).items() if c not in BASELINES | CLUES}
        columns = {column: Column(self.folder / name, column, kind) for column, kind in kinds.items()}
        return Split(columns, np.arange(len(columns["text"].ends)), name)

    def examples(self) -> Iterator[tuple[str, int, Example]]:
        """Each document's part, length and arrays, fit to be sent to another process."""
        for name in list(self.tallies):
            part = self.part(name)
            for index in range(len(part)):
                example = replace(part[index], document=_NO_TEXT)
                yield name, len(example), example

    def describe(self, name: str, recipe: str) -> Part:
        """A part's figures. Its fingerprint hashes the `recipe`, and then its text."""
        with (self.folder / name / "text.values").open("rb") as text:
            fingerprint = hashlib.file_digest(text, lambda: hashlib.sha256(recipe.encode()))
        unread = self.part(name).unread
        return {
            "documents": unread.total_documents,
            "summaries_scored": self.tallies[name]["summaries_scored"],
            "inexact_oracles": self.tallies[name]["inexact_oracles"],
            "over_limit": unread.documents,
            "unread": asdict(unread),
            "fingerprint": fingerprint.hexdigest()[:16],
        }


def _groups(values: Iterable[bytes], copies: np.ndarray) -> np.ndarray:
    """Documents with one value are a group, and one with no value is its own. A copy joins two groups.

    But stories that many sources reprint would chain them all into one. The groups then stay apart, and the
    copies that cross between splits are dropped.
    """
    first: dict[bytes, int] = {}
    groups = np.array([first.setdefault(value, row) if value else row for row, value in enumerate(values)])
    merged = joined(groups, np.arange(len(copies)), copies)
    largest = np.bincount(groups).max()
    is_chained = np.bincount(merged).max() - largest >= (len(groups) - largest) / 4
    return groups if is_chained else merged
