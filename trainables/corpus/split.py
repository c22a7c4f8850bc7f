"""Documents of a prepared corpus, read from memory-mapped columns.

A column's rows differ in length, so it is two files: `NAME.values`, and where each row ends in `NAME.ends`.
The lead and the oracle are stored for the default objective, and computed on demand for any other.
"""

import functools
import json
import mmap
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.formats import digest
from trainables.length import WHOLE_DOCUMENT, Length, count_words, fill
from trainables.rouge.numbering import Alternative
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.oracle import free_oracle, oracle
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import COUNTS, Scores, padded

# Each column's name and type.
ARRAYS = {
    "words": "<i4", "bounds": "<i4", "stems": "<u4", "marks": "u1",
    "reference": "<i4", "reference_bounds": "<i4", "lcs": "<u8",
}  # fmt: skip
BASELINES = {"lead": "<i4", "oracle": "<i4", "oracle_picks": "<i2"}  # the columns that depend on K
_ALTERNATIVES = {"alternative_words": "<i4", "alternative_lengths": "<i4", "alternative_lcs": "<u8"}
COLUMNS = ARRAYS | {"text": "u1"} | BASELINES  # of every format
SINCE_FORMAT_2 = _ALTERNATIVES | {"unread": "<i4"}
SINCE_FORMAT_3 = {"copy": "<i8", "group": "<i8"}  # labels that hold across the parts


class Rows(NamedTuple):
    """Rows on their way into a column: their values end to end, and the length of each."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def pack(cls, rows: Sequence[np.ndarray], dtype: str) -> "Rows":
        values = np.concatenate([row.ravel() for row in rows]).astype(dtype, copy=False)
        return cls(values, np.array([row.size for row in rows]))


def append_rows(folder: Path, name: str, rows: Rows) -> None:
    """Add rows to the column of this name, which is made if it is new."""
    with (folder / f"{name}.values").open("ab") as values, (folder / f"{name}.ends").open("ab") as ends:
        start = values.tell() // rows.values.itemsize
        values.write(rows.values.tobytes())
        ends.write((start + np.cumsum(rows.lengths)).astype("<i8").tobytes())


class Column:
    """A stored column, whose rows are read by number."""

    def __init__(self, folder: Path, name: str, dtype: str) -> None:
        self.values = _mapped(folder / f"{name}.values", dtype)
        self.ends = _mapped(folder / f"{name}.ends", "<i8")

    def __getitem__(self, row: int) -> np.ndarray:
        # A copy is writable, as fresh arrays are, so Numba compiles each kernel once and not twice.
        return self.values[self.ends.item(row - 1) if row else 0 : self.ends.item(row)].copy()

    def lengths(self) -> np.ndarray:
        """The length of each row."""
        return np.diff(self.ends, prepend=0)

    def table(self) -> np.ndarray:
        """All rows at once, where they have one length."""
        return self.values.reshape(len(self.ends), -1)


def _mapped(path: Path, dtype: str) -> np.ndarray:
    if path.stat().st_size == 0:
        return np.empty(0, dtype)
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype)


@dataclass(frozen=True)
class Unread:
    """The text that no model sees, beside all the text. It is false if there is none, and two add up.

    Attributes:
        documents: Those whose end is cut off.
        sentences: Those cut off.
        words: Those cut off, counted between spaces.
        total_documents: All documents, cut or whole.
        total_sentences: All their sentences.
        total_words: All their words.
    """

    documents: int = 0
    sentences: int = 0
    words: int = 0
    total_documents: int = 0
    total_sentences: int = 0
    total_words: int = 0

    @classmethod
    def of(cls, sentences: Sequence[str], read: int) -> "Unread":
        """Of one document, of whose sentences the first `read` are read."""
        cut, words = sentences[read:], count_words(" ".join(sentences[:read]))
        cut_words = count_words(" ".join(cut))
        return cls(int(len(cut) > 0), len(cut), cut_words, 1, len(sentences), words + cut_words)

    def row(self) -> np.ndarray:
        """The fields in order, as the store keeps them."""
        return np.array(list(vars(self).values()))

    def __add__(self, other: "Unread") -> "Unread":
        return Unread(*map(operator.add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return self.documents > 0


def unread_warning(unread: Unread, max_sentences: int) -> str:
    """What to tell the user about text that is left unread.

    Args:
        unread: How much there is, which must be some.
        max_sentences: The limit that cut it off.
    """
    if max_sentences < WHOLE_DOCUMENT:
        remedy = f"Set max_sentences to auto to read up to {WHOLE_DOCUMENT:,} sentences of each."
    else:
        remedy = "Divide longer documents into parts to have them read."
    return (
        f"Text after sentence {max_sentences:,} is not read, in {unread.documents:,} of "
        f"{unread.total_documents:,} documents ({_share(unread.documents, unread.total_documents)}): "
        f"{unread.sentences:,} of {unread.total_sentences:,} sentences, and "
        f"{_share(unread.words, unread.total_words)} of the words. {remedy}"
    )


def _share(part: int, whole: int) -> str:
    share = part / max(whole, 1)
    return "under 1%" if share < 0.01 else f"{share:.0%}"


@dataclass(frozen=True)
class Split:
    """Some documents of one part. The columns are mapped, so the workers of a node share one copy."""

    columns: dict[str, Column]
    rows: np.ndarray
    fingerprint: str  # of the content
    objective: Objective = MEAN_ROUGE  # of its examples, its lead and its oracle

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Example:
        row = int(self.rows[index])
        decoded: list[Document] = []
        words, bounds, stems, marks, reference, reference_bounds, lcs = [self.columns[a][row] for a in ARRAYS]
        marks, lcs = marks.reshape(len(bounds) - 1, -1), lcs.reshape(len(bounds) - 1, -1)

        def text() -> Document:  # wrapping it in functools.cache would cost more than the copies above
            decoded[:] = decoded or [self.document(index)]
            return decoded[0]

        alternatives = self._alternatives(row, len(lcs)) if self._has_alternatives else ()
        return Example(
            words, bounds, stems, marks, reference, reference_bounds, lcs, text, alternatives, self.objective
        )

    def documents(self) -> Iterator[Document]:
        return map(self.document, range(len(self)))

    def document(self, index: int) -> Document:
        """The text of the document at this index, whole."""
        return Document(*json.loads(self.columns["text"][self.rows[index]].tobytes()))

    def with_field(self, name: str) -> Iterator[Document]:
        """The documents that have a value in this field. Where none has, no text is decoded."""
        if re.search(re.escape(f'"{name}":'.encode()), self.columns["text"].values.data):
            yield from (document for document in self.documents() if document.fields.get(name))

    def take(self, indices: np.ndarray) -> "Split":
        """The documents at these indices, or under this mask."""
        rows = self.rows[indices]
        return Split(self.columns, rows, digest(self.fingerprint, rows.tolist()), self.objective)

    def with_objective(self, objective: Objective) -> "Split":
        """The same documents, scored by this objective."""
        if objective == self.objective:
            return self
        fingerprint = digest(self.fingerprint, objective.to_array().tolist())
        return Split(self.columns, self.rows, fingerprint, objective)

    def sample(self, documents: int | None, seed: int = 0) -> "Split":
        """At most this many documents, drawn with this seed, in input order. None takes all."""
        return self.take(sample_indices(len(self), documents, seed))

    @property
    def copies(self) -> np.ndarray | None:
        """A label that each document shares with its copies and near copies. None before format 3."""
        return self.columns["copy"].values[self.rows] if "copy" in self.columns else None

    @property
    def groups(self) -> np.ndarray:
        """A label that each document shares with those that must stay on its side of a split."""
        return self.columns["group"].values[self.rows] if "group" in self.columns else self.rows

    def folds(self, count: int) -> np.ndarray:
        """The fold of each document. Groups are dealt out whole, the largest first."""
        _, group_of, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.argsort(np.argsort(-sizes, kind="stable"))[group_of] % count

    @functools.cached_property
    def sentence_counts(self) -> np.ndarray:
        """How many sentences of each document the models see."""
        return self.columns["bounds"].lengths()[self.rows] - 1

    @functools.cached_property
    def word_counts(self) -> np.ndarray:
        """How many words those sentences hold, as ROUGE counts them."""
        return self.columns["words"].lengths()[self.rows]

    @functools.cached_property
    def oracle(self) -> Scores:
        """The best K sentences of each document; under recall, the best within the word budget."""
        if self.objective.words:
            return score_picks(self, lambda example: free_oracle(example, len(example)), self._k)
        if not self.objective.is_default:  # the stored oracle is the default objective's
            return score_picks(self, functools.partial(oracle, k=self._k), self._k)
        return Scores(*(self.columns[name].table()[self.rows] for name in ("oracle", "oracle_picks")))

    @functools.cached_property
    def lead(self) -> Scores:
        """The first K sentences of each document; under recall, the first that fit the word budget."""
        if self.objective.words:
            budget = Length(words=self.objective.words)
            return score_picks(
                self, lambda e: fill(range(len(e)), e.sentences, budget, keep_repeats=True), self._k
            )
        first = np.arange(self._k, dtype=np.int16)
        picks = np.where(first < self.sentence_counts[:, None], first, np.int16(-1))
        return Scores(self.columns["lead"].table()[self.rows], picks, self.objective)

    @functools.cached_property
    def proportion(self) -> np.ndarray:
        """The proportion score of each document."""
        return proportion_score(self.lead, self.oracle)

    @functools.cached_property
    def unread(self) -> Unread:
        """How much of these documents lies beyond `max_sentences`."""
        if "unread" in self.columns:
            return Unread(*self.columns["unread"].table()[self.rows].sum(axis=0).tolist())
        each = [Unread.of(self.document(i).sentences, n).row() for i, n in enumerate(self.sentence_counts)]
        return Unread(*np.sum([Unread().row(), *each], axis=0).tolist())

    @property
    def _k(self) -> int:
        return self.columns["oracle_picks"].table().shape[1]

    @functools.cached_property
    def _has_alternatives(self) -> bool:
        return "alternative_words" in self.columns and len(self.columns["alternative_words"].values) > 0

    def _alternatives(self, row: int, sentences: int) -> tuple[Alternative, ...]:
        words, lengths, masks = (self.columns[name][row] for name in _ALTERNATIVES)
        pieces = np.split(words, lengths.cumsum())[:-1]
        blocks = np.split(masks, (sentences * ((lengths + 63) // 64)).cumsum())[:-1]
        return tuple(Alternative(w, b.reshape(sentences, -1)) for w, b in zip(pieces, blocks, strict=True))


def score_picks(examples: Iterable[Example], pick: Callable[[Example], np.ndarray], width: int = 1) -> Scores:
    """The scores of what `pick` takes from each document. The picks are padded to at least `width`."""
    counts, picks, objective = [], [], MEAN_ROUGE
    for example in examples:
        picks.append(pick(example))
        counts.append(summary_counts(example, picks[-1]))
        objective = example.objective
    width = max([width, *map(len, picks)])
    rows = np.array([padded(own, width) for own in picks], np.int16).reshape(-1, width)
    return Scores(np.array(counts, np.int32).reshape(-1, COUNTS), rows, objective)


def proportion_score(lead: Scores, oracle: Scores) -> np.ndarray:
    """Lead / oracle (thesis, equation 4.1); NaN where the oracle scores 0."""
    best = np.where(oracle.mean > 0, oracle.mean, np.nan)
    return np.round(lead.mean / best, 12)  # so that exactly 3/4 is not below T = 0.75


def sample_indices(population: int, documents: int | None, seed: int = 0) -> np.ndarray:
    """A seeded sample in input order. A smaller sample is part of a larger one."""
    return np.sort(np.random.default_rng(seed).permutation(population)[:documents])
