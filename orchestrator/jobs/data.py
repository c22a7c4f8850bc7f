"""Some documents of a stored corpus, described so that any node can find them."""

from dataclasses import dataclass

import numpy as np

from orchestrator.jobs.context import WorkerContext
from trainables.corpus.labels import side
from trainables.corpus.store import UNSPLIT, Corpus, Split, sample_indices

Side = tuple[str, float]  # early or late, and of which threshold


@dataclass(frozen=True, kw_only=True)
class Data:
    location: str
    split: str  # or UNSPLIT, for the only part of a perturbed corpus
    fingerprint: str
    fold: tuple[int, int] | None = None  # which, and of how many
    held_out: bool = False  # that fold, rather than all the others
    side: Side | None = None
    documents: int | None = None

    def corpus(self, context: WorkerContext) -> Corpus:
        return Corpus(context.fetch(self.location))

    def whole(self, context: WorkerContext) -> Split:
        corpus = self.corpus(context)
        return corpus.part(UNSPLIT) if self.split == UNSPLIT else corpus.split(self.split)

    def rows(self, whole: Split) -> np.ndarray:
        rows = np.arange(len(whole))
        if self.fold:
            inside = rows % self.fold[1] == self.fold[0]
            rows = rows[or_all(inside == self.held_out)]
        rows = rows[on_side(whole.proportion[rows], self.side)]
        return rows[sample_indices(len(rows), self.documents)]

    def load(self, context: WorkerContext) -> Split:
        whole = self.whole(context)
        return whole.take(self.rows(whole))


def on_side(proportion: np.ndarray, which: Side | None) -> np.ndarray:
    return or_all(side(proportion, which[1], which[0])) if which else np.ones(len(proportion), bool)


def or_all(mask: np.ndarray) -> np.ndarray:
    """A small corpus may have no late document at all. Its specialist is then an ordinary model."""
    return mask if mask.any() else ~mask
