"""What the network is taught to predict of each training document."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from trainables.length import MOST_PICKS
from trainables.rouge.oracle import greedy_oracle
from trainables.summarizers.coverage.grams import Grams, reference_uses
from trainables.summarizers.coverage.inputs import Array, Text
from trainables.summarizers.coverage.network import BIGRAM_LEVELS, STEM_LEVELS


class Targets(NamedTuple, Generic[Array]):
    """Document after document, as in `Inputs`."""

    stems: Array  # [stems, STEM_LEVELS] whether the reference holds it at least so many times
    stem_weights: Array  # the same shape; 0 at the levels that no summary can reach
    stem_document: Array  # [stems]
    bigrams: Array
    bigram_weights: Array
    bigram_document: Array
    sentences: Array  # [documents, longest] whether the greedy oracle picks it
    log_length: Array  # [documents] of the reference


def read_targets(texts: Sequence[Text]) -> Targets[np.ndarray]:
    longest = max(len(text.example) for text in texts)
    documents = []
    for d, (example, stems, bigrams) in enumerate(texts):
        sentences = np.zeros((1, longest), np.float32)
        sentences[0, greedy_oracle(example, MOST_PICKS)] = 1
        documents.append(
            Targets(
                *_by_level(stems, reference_uses(example, stems, 1), STEM_LEVELS, d),
                *_by_level(bigrams, reference_uses(example, bigrams, 2), BIGRAM_LEVELS, d),
                sentences,
                np.log1p([len(example.reference)], dtype=np.float32),
            )
        )
    return Targets(*map(np.concatenate, zip(*documents, strict=True)))


def _by_level(grams: Grams, taken: np.ndarray, levels: Sequence[int], document: int) -> list[np.ndarray]:
    reached = taken[:, None] >= np.array(levels)
    matters = grams.uses[:, None] > np.array([0, *levels[:-1]])  # gains are interpolated up to the next level
    return [reached.astype(np.float32), matters.astype(np.float32), np.full(len(taken), document)]
