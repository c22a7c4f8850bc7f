"""The candidates' opinions of the documents that an ensemble is chosen on."""

import functools
import time

import numpy as np

from trainables.batching import batches_by_words, document_size
from trainables.corpus.example import Example
from trainables.rouge.scorer import rewards
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.ensemble.opinions import Opinion, combine, opinions_of, shared_decoder
from trainables.summarizers.ensemble.selection import Weights, taken

_BATCH = 16


class Panel:
    """Each candidate reads the documents once. Any ensemble's summaries then cost only their decoding."""

    def __init__(self, models: list[Summarizer], examples: list[Example]) -> None:
        self._models, self.examples, self._length = models, examples, models[0].context.length
        self._opinion_seconds: list[float] = []
        self._decoding_seconds = 0.0
        self._opinions = [self._ask(model) for model in models]
        self.picks = functools.cache(self._picks)
        self.scores = functools.cache(self._scores)

    def seconds(self, weights: Weights) -> float:
        """What that ensemble would take over these documents."""
        return sum(self._opinion_seconds[c] for c in taken(weights)) + self._decoding_seconds

    def _ask(self, model: Summarizer) -> dict[int, Opinion]:
        began, opinions = time.perf_counter(), dict[int, Opinion]()
        by_length = sorted(range(len(self.examples)), key=lambda place: len(self.examples[place]))
        for batch in batches_by_words(by_length, lambda place: _size(self.examples[place]), _BATCH):
            examples = [self.examples[place] for place in batch]
            opinions.update(zip(batch, opinions_of(model, examples, self._length), strict=True))
        self._opinion_seconds.append(time.perf_counter() - began)
        return opinions

    def _picks(self, weights: Weights) -> list[Pick]:
        began, members = time.perf_counter(), taken(weights)
        shares = [weights[c] for c in members]
        decoder = shared_decoder([self._models[c] for c in members], shares)
        fills = self._models[members[0]].fills_budget
        picks = [
            combine(
                example, [self._opinions[c][place] for c in members], shares, decoder, self._length, fills
            )
            for place, example in enumerate(self.examples)
        ]
        self._decoding_seconds = time.perf_counter() - began
        return picks

    def _scores(self, weights: Weights) -> np.ndarray:
        pairs = zip(self.examples, self.picks(weights), strict=True)
        return np.array([rewards(e, pick.indices[None])[0] if len(pick.indices) else 0 for e, pick in pairs])


def _size(example: Example) -> int:
    return document_size(len(example.words), len(example))
