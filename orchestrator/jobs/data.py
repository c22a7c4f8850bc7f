"""Some documents of a stored corpus, described so that any node can find them."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from orchestrator.jobs.context import WorkerContext
from trainables.corpus.labels import side
from trainables.corpus.store import UNSPLIT, Corpus, Split, sample_indices
from trainables.rouge.objective import MEAN_ROUGE, Objective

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
    objective: Objective = MEAN_ROUGE

    def corpus(self, context: WorkerContext) -> Corpus:
        return Corpus(context.fetch(self.location))

    def whole(self, context: WorkerContext) -> Split:
        folder = context.fetch(self.location)
        if self.objective.is_default:
            return _open(folder, self.split)
        return _open_for(folder, self.split, self.fingerprint, self.objective)

    def rows(self, whole: Split) -> np.ndarray:
        rows = np.arange(len(whole))
        if self.fold:
            inside = whole.folds(self.fold[1]) == self.fold[0]
            rows = rows[or_all(inside == self.held_out)]
        if self.side:
            rows = rows[on_side(whole.proportion[rows], self.side)]
        return rows[sample_indices(len(rows), self.documents)]

    def load(self, context: WorkerContext) -> Split:
        whole = self.whole(context)
        return whole.take(self.rows(whole))


def _open(folder: Path, split: str) -> Split:
    corpus = Corpus(folder)
    return corpus.part(UNSPLIT) if split == UNSPLIT else corpus.split(split)


@functools.lru_cache(maxsize=8)
def _open_for(folder: Path, split: str, fingerprint: str, objective: Objective) -> Split:
    """Only the default objective's oracle is stored. A process keeps these splits, to find theirs once."""
    return _open(folder, split).with_objective(objective)


def on_side(proportion: np.ndarray, which: Side | None) -> np.ndarray:
    return or_all(side(proportion, which[1], which[0])) if which else np.ones(len(proportion), bool)


def or_all(mask: np.ndarray) -> np.ndarray:
    """A small corpus may have no late document at all. Its specialist is then an ordinary model."""
    return mask if mask.any() else ~mask
