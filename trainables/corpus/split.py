"""Documents of a prepared corpus, read from its columns."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainables.corpus.baselines import lead_picks, oracle_picks, score_picks
from trainables.corpus.columns import Column
from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.corpus.unread import Unread
from trainables.formats import digest
from trainables.rouge.numbering import Alternative
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scores import Scores

ARRAYS = {
    "words": "<i4", "bounds": "<i4", "stems": "<u4", "marks": "u1",
    "reference": "<i4", "reference_bounds": "<i4", "lcs": "<u8",
}  # fmt: skip
BASELINES = {"lead": "<i4", "oracle": "<i4", "oracle_picks": "<i2"}  # the columns that depend on K
ALTERNATIVES = {"alternative_words": "<i4", "alternative_lengths": "<i4", "alternative_lcs": "<u8"}
COLUMNS = ARRAYS | {"text": "u1"} | BASELINES  # of every format
SINCE_FORMAT_2 = ALTERNATIVES | {"unread": "<i4"}
SINCE_FORMAT_3 = {"copy": "<i8", "group": "<i8"}  # labels that hold across the parts


@dataclass(frozen=True)
class Split:
    """Some documents of one part. The columns are mapped, so the workers of a node share one copy."""

    columns: dict[str, Column]
    rows: np.ndarray
    fingerprint: str  # of the content
    objective: Objective = MEAN_ROUGE  # of its examples, its lead and its oracle

    def __len__(self) -> int:
        return len(self.rows)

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

    def document(self, index: int) -> Document:
        """The text of the document at this index, whole."""
        return Document(*json.loads(self.columns["text"][self.rows[index]].tobytes()))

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
        if not self.objective.is_default:  # the stored oracle is the default objective's
            return score_picks(self._examples(), functools.partial(oracle_picks, k=self._k), self._k)
        return Scores(*(self.columns[name].table()[self.rows] for name in ("oracle", "oracle_picks")))

    @functools.cached_property
    def lead(self) -> Scores:
        """The first K sentences of each document; under recall, the first that fit the word budget."""
        if self.objective.words:
            return score_picks(self._examples(), lead_picks, self._k)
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

    def _examples(self) -> Iterator[Example]:
        return (self[index] for index in range(len(self)))

    @functools.cached_property
    def _has_alternatives(self) -> bool:
        return "alternative_words" in self.columns and len(self.columns["alternative_words"].values) > 0

    def _alternatives(self, row: int, sentences: int) -> tuple[Alternative, ...]:
        words, lengths, masks = (self.columns[name][row] for name in ALTERNATIVES)
        pieces = np.split(words, lengths.cumsum())[:-1]
        blocks = np.split(masks, (sentences * ((lengths + 63) // 64)).cumsum())[:-1]
        return tuple(Alternative(w, b.reshape(sentences, -1)) for w, b in zip(pieces, blocks, strict=True))


def proportion_score(lead: Scores, oracle: Scores) -> np.ndarray:
    """Lead / oracle (thesis, equation 4.1); NaN where the oracle scores 0."""
    best = np.where(oracle.mean > 0, oracle.mean, np.nan)
    return np.round(lead.mean / best, 12)  # so that exactly 3/4 is not below T = 0.75


def sample_indices(population: int, documents: int | None, seed: int = 0) -> np.ndarray:
    """A seeded sample in input order. A smaller sample is part of a larger one."""
    return np.sort(np.random.default_rng(seed).permutation(population)[:documents])
