"""A document's *grams*: its distinct stems, or its distinct bigrams, which are what ROUGE counts."""

from typing import NamedTuple

import numpy as np

from trainables.corpus.example import Example
from trainables.encoders.repeats import find_repeats

_MIX = np.uint32(0x9E3779B1)


class Grams(NamedTuple):
    """Of one order, numbered from 1. Number 0 stands for no gram: a sentence's last word starts no bigram."""

    at: np.ndarray  # [words] the gram that starts at each word
    uses: np.ndarray  # [grams] how often the document holds it
    keys: np.ndarray  # [grams] a hash that is the same in every document


def find_grams(example: Example, order: int) -> Grams:
    """The stems (order 1) or the bigrams (order 2)."""
    repeats = find_repeats(example.words, example.bounds, order)
    hashes = example.stems[example.words]
    if order == 2:
        hashes = hashes * _MIX + np.roll(hashes, -1)
    keys = np.zeros(len(repeats.occurrences), np.uint32)
    keys[repeats.gram] = hashes
    keys[0] = 0
    return Grams(repeats.gram, repeats.occurrences, keys)


def reference_uses(example: Example, grams: Grams, order: int, reference: np.ndarray) -> np.ndarray:
    """[grams] how often `reference` holds each. As in ROUGE-2, its bigrams run across its sentences."""
    words = np.concatenate([example.words, reference])
    bounds = np.append(example.bounds, np.int32(len(words)))
    both = find_repeats(words, bounds, order).occurrences  # the document comes first, and keeps its numbers
    return both[: len(grams.uses)] - grams.uses
