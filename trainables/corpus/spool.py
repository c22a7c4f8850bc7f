"""Seeded samples of a stream of documents, which wait on disk so that a large sample takes little memory."""

import heapq
import pickle
import random
from collections.abc import Iterable, Iterator
from typing import IO

from trainables.corpus.chunks import Positioned
from trainables.corpus.document import Document
from trainables.corpus.store import UNSPLIT


class Spool:
    """Keeps the `limit` documents of each part that draw the highest lots, or with None all of them.

    One that lacks a text or a summary takes no place in the sample, but is kept, to be counted as skipped.

    Args:
        file: An empty temporary file that only this process can reach.
        limit: With one seed, a smaller sample is part of a larger one.
        seed: Each part has its own lots, so its sample does not depend on the other parts.
    """

    def __init__(self, file: IO[bytes], limit: int | None, seed: int) -> None:
        self._file, self._limit, self._seed = file, limit, seed
        self._kept: dict[str, list[tuple[float, int]]] = {}  # by part: a heap of lots, and places in the file
        self._empty: list[int] = []

    def fill(self, documents: Iterable[Document]) -> Iterator[Positioned]:
        """Pass on each document with its place in the input, once it has drawn its lot."""
        lots: dict[str, random.Random] = {}
        for position, document in enumerate(documents):
            part = document.split or UNSPLIT
            if part not in lots:
                lots[part], self._kept[part] = random.Random(f"{self._seed} {part}"), []
            kept, entry = self._kept[part], (lots[part].random(), self._file.tell())
            if not (document.sentences and document.reference):
                self._empty.append(self._file.tell())
                pickle.dump((position, document), self._file)
            elif len(kept) != self._limit:
                heapq.heappush(kept, entry)
                pickle.dump((position, document), self._file)
            elif heapq.heappushpop(kept, entry) is not entry:
                pickle.dump((position, document), self._file)
            yield position, document

    def __iter__(self) -> Iterator[Positioned]:
        """The documents that were kept, in input order."""
        places = [place for kept in self._kept.values() for _, place in kept]
        return map(self._read, sorted(places + self._empty))

    def training_sample(self, documents: int) -> Iterator[Document]:
        """At most this many of the training documents, or where there are none, of the first part."""
        kept = self._kept.get("train") or next(iter(self._kept.values()), [])
        return (self._read(place)[1] for _, place in heapq.nlargest(documents, kept))

    def _read(self, place: int) -> Positioned:
        self._file.seek(place)
        found: Positioned = pickle.load(self._file)
        return found
