"""A corpus that is being written, and has no description yet."""

import functools
import hashlib
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from trainables.corpus.chunks import KINDS, Chunk
from trainables.corpus.columns import Column, append_rows
from trainables.corpus.description import Part, Skipped
from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.corpus.split import BASELINES, Split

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

    def part(self, name: str) -> Split:
        """Its documents, without their lead and oracle."""
        columns = {c: Column(self.folder / name, c, kind) for c, kind in KINDS.items() if c not in BASELINES}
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
