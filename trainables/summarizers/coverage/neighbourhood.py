"""What the references of a document's neighbours say, as features."""

from typing import NamedTuple

import numpy as np

from trainables.kernels import kernel
from trainables.summarizers.coverage.grams import Grams, gram_keys

ECHO_FEATURES = 4
NEIGHBOURHOOD_FEATURES = 4


class Neighbourhood(NamedTuple):
    """One document's neighbours, the most similar first."""

    similarity: np.ndarray  # [neighbours] above 0
    references: np.ndarray  # their stems' hashes, one reference after another
    lengths: np.ndarray  # [neighbours] of the references

    def describe(self, mean_log_length: float) -> np.ndarray:
        """[NEIGHBOURHOOD_FEATURES] how near the nearest is, and how long their references are."""
        nearest = self.similarity.max(initial=0)
        near, wide = self._weights() @ (np.log1p(self.lengths) - mean_log_length)
        return np.array([4 * nearest - 1, near, wide, 3 * nearest * near], np.float32)

    def echoes(self, grams: Grams, order: int) -> np.ndarray:
        """[grams, ECHO_FEATURES] how many of the references hold each gram, and how often."""
        by_key = np.argsort(grams.keys)
        keys = gram_keys(self.references, order)
        held, uses = _tally(grams.keys[by_key], keys, self.lengths, order, self._weights())
        near, wide = held
        nearest = self.similarity.max(initial=0)
        described = [2 * near, 6 * nearest * near, 2 * np.log1p(uses[0] - near), np.log1p(30 * wide) / 2]
        features = np.empty((len(by_key), ECHO_FEATURES), np.float32)
        features[by_key] = np.stack(described, axis=1)
        return features

    def _weights(self) -> np.ndarray:
        """[2, neighbours] shares: the first row heeds the nearest few, and the second all."""
        weights = self.similarity ** np.array([[4], [1]])
        return weights / weights.sum(axis=1, keepdims=True)


@kernel
def _tally(
    known: np.ndarray, keys: np.ndarray, lengths: np.ndarray, order: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two of [2, known]: the weighted references that hold each of the sorted keys, and their uses of it."""
    held, uses = np.zeros((2, len(known))), np.zeros((2, len(known)))
    last_seen, start = np.full(len(known), -1), 0
    for reference, length in enumerate(lengths):
        for key in keys[start : start + max(length - order + 1, 0)]:
            gram = np.searchsorted(known, key)
            if gram < len(known) and known[gram] == key:
                for row in range(2):
                    uses[row, gram] += weights[row, reference]
                    held[row, gram] += weights[row, reference] * (last_seen[gram] != reference)
                last_seen[gram] = reference
        start += length
    return held, uses
