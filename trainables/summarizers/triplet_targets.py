"""The subset ranker's targets over every triplet of a document, computed once and kept."""

import functools
from collections.abc import Sequence

import numpy as np

from trainables.context import Arrays, Context, FeatureCache
from trainables.corpus.example import Example
from trainables.rouge.scorer import rewards
from trainables.rouge.subsets import all_subsets
from trainables.summarizers.subset_losses import target_marginals


class TripletTargets:
    def __init__(self, context: Context, temperature: float) -> None:
        self._context, self._temperature = context, temperature

    def get(self, examples: Sequence[Example], size: int) -> np.ndarray:
        """[documents, size, size], as `target_marginals` gives for each."""
        marginals = np.zeros((len(examples), size, size))
        stored = self._cache.get(examples, lambda missing: [self._compute(example) for example in missing])
        for own, example, arrays in zip(marginals, examples, stored, strict=True):
            own[np.triu_indices(len(example))] = arrays["upper"]
        return marginals

    @functools.cached_property
    def _cache(self) -> FeatureCache:
        return self._context.target_cache("triplets", self._temperature)

    def _compute(self, example: Example) -> Arrays:
        subsets = all_subsets(len(example), 3)
        marginals = target_marginals(subsets, rewards(example, subsets), self._temperature, len(example))
        return {"upper": marginals[np.triu_indices(len(example))].astype(np.float32)}
