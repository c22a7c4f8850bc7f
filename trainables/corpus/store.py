"""Reading a prepared corpus: `corpus.json` and a folder of columns for each *part*, a split of the source."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trainables.corpus.columns import Column
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.example import Example
from trainables.errors import InputError, unknown
from trainables.formats import digest, read_description
from trainables.rouge.scores import Scores

FORMAT = 1
DESCRIPTION = "corpus.json"
UNSPLIT = "all"
HELD_OUT_SHARE = 0.1
ARRAYS = {
    "words": "<i4", "bounds": "<i4", "stems": "<u4", "marks": "u1",
    "reference": "<i4", "reference_bounds": "<i4", "lcs": "<u8",
}  # fmt: skip
COLUMNS = ARRAYS | {"text": "u1", "lead": "<i4", "oracle": "<i4", "oracle_picks": "<i2"}


@dataclass(frozen=True)
class Split:
    """Some documents of one part. The columns are mapped, so the workers of a node share one copy."""

    columns: dict[str, Column]
    rows: np.ndarray
    fingerprint: str  # of the content

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Example:
        row, decoded = int(self.rows[index]), list[Document]()
        words, bounds, stems, marks, reference, reference_bounds, lcs = [self.columns[a][row] for a in ARRAYS]
        marks, lcs = marks.reshape(len(bounds) - 1, -1), lcs.reshape(len(bounds) - 1, -1)

        def text() -> Document:  # wrapping it in functools.cache would cost more than the copies above
            decoded[:] = decoded or [self.document(index)]
            return decoded[0]

        return Example(words, bounds, stems, marks, reference, reference_bounds, lcs, text)

    def document(self, index: int) -> Document:
        return Document(*json.loads(self.columns["text"][self.rows[index]].tobytes()))

    def take(self, indices: np.ndarray) -> "Split":
        """The documents at these indices, or under this mask."""
        rows = self.rows[indices]
        return Split(self.columns, rows, digest(self.fingerprint, rows.tolist()))

    def sample(self, documents: int | None, seed: int = 0) -> "Split":
        return self.take(sample_indices(len(self), documents, seed))

    @functools.cached_property
    def sentence_counts(self) -> np.ndarray:
        """How many sentences of each document the models see."""
        return self.columns["bounds"].lengths()[self.rows] - 1

    @functools.cached_property
    def oracle(self) -> Scores:
        return Scores(*(self.columns[name].table()[self.rows] for name in ("oracle", "oracle_picks")))

    @functools.cached_property
    def lead(self) -> Scores:
        first = np.arange(self.columns["oracle_picks"].table().shape[1], dtype=np.int16)
        picks = np.where(first < self.sentence_counts[:, None], first, np.int16(-1))
        return Scores(self.columns["lead"].table()[self.rows], picks)

    @functools.cached_property
    def proportion(self) -> np.ndarray:
        """The proportion score, lead / oracle (thesis, equation 4.1); NaN where the oracle scores 0."""
        best = np.where(self.oracle.mean > 0, self.oracle.mean, np.nan)
        return np.round(self.lead.mean / best, 12)  # so that exactly 3/4 is not below T = 0.75


def sample_indices(population: int, documents: int | None, seed: int = 0) -> np.ndarray:
    """A seeded sample in input order. A smaller sample is part of a larger one."""
    return np.sort(np.random.default_rng(seed).permutation(population)[:documents])


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = read_description(folder / DESCRIPTION, FORMAT)
        self.sentences: int = self.description["sentences"]
        self.max_sentences: int = self.description["max_sentences"]
        self.tokenizer: str = self.description["tokenizer"]
        self.parts: dict[str, dict] = self.description["parts"]

    def part(self, name: str) -> Split:
        try:
            columns = {column: Column(self.folder / name, column, kind) for column, kind in COLUMNS.items()}
        except (FileNotFoundError, ValueError) as error:
            raise InputError(f"The prepared corpus {self.folder} is damaged: {error}") from error
        for column, stored in columns.items():
            if len(stored.ends) != self.parts[name]["documents"] or stored.ends[-1] != len(stored.values):
                raise InputError(
                    f"The prepared corpus {self.folder} is damaged: {name}/{column} is cut short."
                )
        return Split(columns, np.arange(self.parts[name]["documents"]), self.parts[name]["fingerprint"])

    def split(self, name: str) -> Split:
        """A split of the source; where it lacks one, a seeded tenth of its training documents."""
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        pool = next(iter(self.parts)) if len(self.parts) == 1 else "train"
        missing = [split for split in SPLITS[1:] if split == pool or split not in self.parts]
        if name != "train" and name not in missing:
            return self.part(name)
        if pool not in self.parts:
            raise InputError(f"The corpus has no train split, only {' and '.join(self.parts)}.")
        return self._carve(self.part(pool), missing, name) if missing else self.part(pool)

    def _carve(self, pool: Split, missing: list[str], name: str) -> Split:
        if len(pool) <= len(missing):
            raise InputError(
                f"{len(pool)} usable documents are too few to make {' and '.join(missing)} from."
            )
        size = max(1, round(HELD_OUT_SHARE * len(pool)))
        order = np.random.default_rng(self.description["seed"]).permutation(len(pool))
        pieces = np.split(order, size * np.arange(1, len(missing) + 1))
        return pool.take(np.sort(dict(zip([*missing, "train"], pieces, strict=True))[name]))
