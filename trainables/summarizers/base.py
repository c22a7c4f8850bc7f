"""The interface of a summariser."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from trainables.base import Trainable
from trainables.corpus.example import Example
from trainables.length import Length
from trainables.rouge.subsets import SubsetScorer


class Pick(NamedTuple):
    indices: np.ndarray  # ascending
    affinity: np.ndarray  # [sentences] how much the model wants each, on its own


class Summarizer(Trainable):
    """One that ranks sentences needs only `affinities` and `forward`."""

    def affinities(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """[documents, sentences] scores, and the mask of the real ones."""
        raise NotImplementedError

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return [Pick(top_k(affinity, k), affinity) for affinity in unpad(*self.affinities(examples))]

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        """The summaries that are scored and served."""
        return self.pick(examples, length.sentences or self.context.sentences)

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        """How the model ranks whole summaries of each document."""
        return [_summed(affinity) for affinity in unpad(*self.affinities(examples))]


def top_k(affinity: np.ndarray, k: int) -> np.ndarray:
    return np.sort(np.argsort(-affinity, kind="stable")[:k])


def unpad(values: Tensor, mask: Tensor) -> list[np.ndarray]:
    rows = values.detach().cpu().numpy()
    return [row[:count] for row, count in zip(rows, mask.sum(dim=1).tolist(), strict=True)]


def pad(rows: Sequence[np.ndarray], length: int) -> np.ndarray:
    """Stack arrays, cut or filled with zeros to `length` along their first axis."""
    out = np.zeros((len(rows), length, *rows[0].shape[1:]), rows[0].dtype)
    for target, row in zip(out, rows, strict=True):
        target[: len(row)] = row[:length]
    return out


def _summed(affinity: np.ndarray) -> SubsetScorer:
    with_unseen = np.append(affinity, 0)  # a truncating encoder gives later sentences no score
    return lambda subsets: with_unseen[np.minimum(subsets, len(affinity))].sum(axis=1)
