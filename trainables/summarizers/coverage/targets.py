"""What the network is taught to predict of each training document."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from trainables.rouge.oracle import free_oracle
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
    """Where a document has several references, the targets of its grams and its length are their means."""
    longest = max(len(text.example) for text in texts)
    documents = []
    for d, (example, stems, bigrams, _) in enumerate(texts):
        references = [example.reference, *(other.words for other in example.alternatives)]
        sentences = np.zeros((1, longest), np.float32)
        sentences[0, free_oracle(example)] = 1
        taken_stems = [reference_uses(example, stems, 1, reference) for reference in references]
        taken_bigrams = [reference_uses(example, bigrams, 2, reference) for reference in references]
        documents.append(
            Targets(
                *_by_level(stems, taken_stems, STEM_LEVELS, d),
                *_by_level(bigrams, taken_bigrams, BIGRAM_LEVELS, d),
                sentences,
                np.log1p([*map(len, references)], dtype=np.float32).mean(keepdims=True),
            )
        )
    return Targets(*map(np.concatenate, zip(*documents, strict=True)))


def _by_level(
    grams: Grams, taken: list[np.ndarray], levels: Sequence[int], document: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    reached = (np.stack(taken)[:, :, None] >= np.array(levels)).mean(axis=0, dtype=np.float32)
    matters = grams.uses[:, None] > np.array([0, *levels[:-1]])  # gains are interpolated up to the next level
    return reached, matters.astype(np.float32), np.full(len(grams.uses), document)
