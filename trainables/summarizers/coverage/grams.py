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
    keys = np.zeros(len(repeats.occurrences), np.uint32)
    keys[repeats.gram] = gram_keys(example.stems[example.words], order)
    keys[0] = 0
    return Grams(repeats.gram, repeats.occurrences, keys)


def gram_keys(stems: np.ndarray, order: int) -> np.ndarray:
    """The key of the gram that starts at each word, from the hashes of the words' stems."""
    return stems if order == 1 else stems * _MIX + np.roll(stems, -1)


def reference_uses(example: Example, grams: Grams, order: int, reference: np.ndarray) -> np.ndarray:
    """[grams] how often `reference` holds each. As in ROUGE-2, its bigrams run across its sentences."""
    words = np.concatenate([example.words, reference])
    bounds = np.append(example.bounds, np.int32(len(words)))
    both = find_repeats(words, bounds, order).occurrences  # the document comes first, and keeps its numbers
    return both[: len(grams.uses)] - grams.uses
