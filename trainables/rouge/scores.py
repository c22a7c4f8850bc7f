"""From match counts to the ROUGE figures that are reported, and a test of the gap between two systems."""

import functools
from dataclasses import dataclass

import numpy as np

from trainables.rouge.objective import MEAN_ROUGE, Objective

ROUGE_NAMES = ("rouge1", "rouge2", "rougeLsum")
COUNTS = 7  # columns of match counts, see `Scores`


@dataclass(frozen=True)
class Scores:
    """One summary a document. Every figure is on a scale of 0 to 100.

    Attributes:
        counts: [documents, COUNTS]. The matched words, bigrams and LCS words; the summary's length; and the
            length of the reference that is best for ROUGE-1, for ROUGE-2 and for ROUGE-Lsum. Five columns
            may be given, where one reference serves all three.
        picks: [documents, K] sentence indices, padded with -1.
        objective: The weighting of ROUGE that `rouge` is the value of.
        metric: [documents] a plug-in's metric, on its own scale, where the study maximises that instead.
    """

    counts: np.ndarray
    picks: np.ndarray | None = None
    objective: Objective = MEAN_ROUGE
    metric: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.counts.shape[1] < COUNTS:
            object.__setattr__(self, "counts", self.counts.take([0, 1, 2, 3, 4, 4, 4], axis=1))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, documents: np.ndarray) -> "Scores":
        picks = None if self.picks is None else self.picks[documents]
        metric = None if self.metric is None else self.metric[documents]
        return Scores(self.counts[documents], picks, self.objective, metric)

    @property
    def precision(self) -> np.ndarray:
        """[documents, 3], in the order of ROUGE_NAMES, as are `recall` and `f1`."""
        return 100 * self.counts[:, :3] / np.maximum(self._summary_grams, 1)

    @property
    def recall(self) -> np.ndarray:
        return 100 * self.counts[:, :3] / np.maximum(self._reference_grams, 1)

    @property
    def f1(self) -> np.ndarray:
        return 200 * self.counts[:, :3] / np.maximum(self._summary_grams + self._reference_grams, 1)

    @property
    def mean(self) -> np.ndarray:
        """[documents] what the study maximises: `metric` if there is one, and else `rouge`."""
        return self.rouge if self.metric is None else self.metric

    @functools.cached_property
    def rouge(self) -> np.ndarray:
        """[documents] the objective's weighting of ROUGE: by default, the mean of the three F1 scores."""
        if self.objective.is_default:
            return self.f1.mean(axis=1)
        by_type = self.recall if self.objective.measure == "recall" else self.f1
        return (by_type * self.objective.weights).sum(axis=1)

    def lead_overlap(self, k: int | None = None) -> float:
        """The share of picked sentences that lie among the first k: by default, as many as were picked."""
        assert self.picks is not None
        picked = self.picks >= 0
        in_lead = picked & (self.picks < (k or picked.sum(axis=1, keepdims=True)))
        return 100 * float(in_lead.sum() / max(picked.sum(), 1))

    def summary(self) -> dict[str, float]:
        """Exact means over the documents: the `scores` object of every output."""
        result = {"documents": len(self), **dict(zip(ROUGE_NAMES, self.f1.mean(0).tolist(), strict=True))}
        if self.objective.measure == "recall":
            recalls = zip(ROUGE_NAMES, self.recall.mean(0).tolist(), strict=True)
            result |= {f"{name}_recall": recall for name, recall in recalls}
        result |= {"mean": float(self.mean.mean()), "words": float(self.counts[:, 3].mean())}
        return result if self.picks is None else result | {"lead_overlap": self.lead_overlap()}

    def where(self, keep: np.ndarray, other: "Scores") -> "Scores":
        """These summaries for the documents in `keep`, and the other's for the rest."""
        assert self.picks is not None
        assert other.picks is not None
        metric = (
            None if self.metric is None or other.metric is None else np.where(keep, self.mean, other.mean)
        )
        keep, width = keep[:, None], max(self.picks.shape[1], other.picks.shape[1])
        own, others = (
            np.pad(picks, ((0, 0), (0, width - picks.shape[1])), constant_values=-1)
            for picks in (self.picks, other.picks)
        )
        counts = np.where(keep, self.counts, other.counts)
        return Scores(counts, np.where(keep, own, others), self.objective, metric)

    @property
    def _summary_grams(self) -> np.ndarray:
        return np.maximum(self.counts[:, 3:4] - np.array([0, 1, 0]), 0)

    @property
    def _reference_grams(self) -> np.ndarray:
        return np.maximum(self.counts[:, 4:] - np.array([0, 1, 0]), 0)


def padded(picks: np.ndarray | list[int], k: int) -> np.ndarray:
    """A summary's sentence indices as a row of `Scores.picks`: filled with -1 to the length `k`."""
    row = np.full(k, -1, np.int16)
    row[: len(picks)] = picks
    return row


def is_clear_gain(differences: np.ndarray) -> bool:
    """A paired t-test: whether one system beats another by more than two standard errors.

    A study prefers the costlier of two choices only if it passes this test on validation. The confidence
    intervals of the report are computed separately.

    Args:
        differences: For each document, the one system's score less the other's.
    """
    if len(differences) < 2:
        return False
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return bool(differences.mean() > 2 * error + 1e-9)
