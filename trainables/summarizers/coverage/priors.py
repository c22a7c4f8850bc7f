"""What the training set says of each common stem and bigram: how often references took it up.

A document's distinct stems, or its distinct bigrams, are its *grams*, which are what ROUGE counts.

A training document must not see its own reference in these counts, or the model would trust them too much.
So the documents are dealt into folds, and each is shown the counts of the other folds.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.features import find_repeats
from trainables.encoders.vocabulary import common_keys
from trainables.formats import file_digest

PRIOR_FEATURES = 4
_FOLDS = 5
_KEPT = {1: 20_000, 2: 60_000}  # the commonest grams of each order
_WORDS_TO_CHOOSE = 4_000_000  # read to choose those grams
_WORDS_TO_COUNT = 30_000_000  # read to count them
_MIX = np.uint32(0x9E3779B1)  # makes a bigram's hash from its stems'
_FILE = "priors.safetensors"


class Grams(NamedTuple):
    """A document's stems or bigrams, numbered from 1. Number 0 stands for none, as at a sentence's end."""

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


class Priors:
    """The counts of a training set, which are stored with the model."""

    def __init__(self, context: Context) -> None:
        if context.initial:
            stored = context.initial / "assets/priors" / _FILE
            folder = context.asset(
                "priors", (2, file_digest(stored)), functools.partial(_recount, stored), inherit=False
            )
        else:
            folder = context.asset("priors", 2, _count)
        self._stored = safetensors.numpy.load_file(folder / _FILE)
        self.log_reference_length = float(self._stored["log_reference_length"][0])
        self.reference_words = int(self._stored["reference_words"][0])

    def stems_held_by(self, documents: int) -> int:
        """How many stems are held by at least this many training documents."""
        return int((self._stored["documents1"] >= documents).sum())

    def rows(self, grams: Grams, order: int) -> np.ndarray:
        """[grams] where `look_up` finds each."""
        return _rows(self._stored[f"keys{order}"], grams.keys)

    def look_up(self, rows: np.ndarray, order: int, fold: int | None) -> np.ndarray:
        """[grams, PRIOR_FEATURES] in float16, from all folds but the one given. 0 for an unknown gram."""
        return self._stored[f"features{order}"][_FOLDS if fold is None else fold].take(rows, axis=0)


def fold_of(example: Example) -> int:
    """A training document's fold. It follows from the reference, so a shuffled copy is in the same one."""
    return int(example.stems[example.reference].sum()) % _FOLDS


def sample_by_words(split: Split, words: int) -> Iterator[Example]:
    """Documents in a seeded order, until they hold this many words."""
    for index in np.random.default_rng(0).permutation(len(split)).tolist():
        example = split[index]
        yield example
        words -= len(example.words)
        if words <= 0:
            return


def _rows(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's place among the sorted `known`, which begin with key 0. That row serves all other keys."""
    rows = np.searchsorted(known, keys, side="right") - 1
    return np.where(known[rows] == keys, rows, 0)


def _count(train: Split, folder: Path) -> None:
    known = {order: _commonest(train, order) for order in _KEPT}
    tallies = {order: np.zeros((_FOLDS, 4, len(keys)), np.int32) for order, keys in known.items()}
    lengths = []
    for example in sample_by_words(train, _WORDS_TO_COUNT):
        lengths.append(len(example.reference))
        fold = fold_of(example)
        for order, keys in known.items():
            grams = find_grams(example, order)
            rows, taken = _rows(keys, grams.keys), reference_uses(example, grams, order, example.reference)
            for tally, counts in zip(tallies[order][fold], (1, grams.uses, taken > 0, taken), strict=True):
                tally[rows] += counts
    stored = {"log_reference_length": np.log1p(lengths).mean(keepdims=True)}
    stored["reference_words"] = np.sum(lengths, keepdims=True)
    for order, by_fold in tallies.items():
        by_fold[:, :, 0] = 0
        total = by_fold.sum(axis=0)
        features = np.stack([_describe(*tally) for tally in (*(total - by_fold), total)])
        stored |= {f"keys{order}": known[order], f"features{order}": features.astype(np.float16)}
    stored["documents1"] = tallies[1][:, 0].sum(axis=0, dtype=np.int32)
    safetensors.numpy.save_file(stored, folder / _FILE)


def _commonest(train: Split, order: int) -> np.ndarray:
    def keys_of(example: Example) -> np.ndarray:
        grams = find_grams(example, order)
        return grams.keys[grams.at]

    sample = train.sample(sum(1 for _ in sample_by_words(train, _WORDS_TO_CHOOSE)))
    keys, documents = common_keys(sample, keys_of)
    return np.union1d(keys[np.argsort(-documents, kind="stable")[: _KEPT[order]]], np.zeros(1, np.uint32))


def _recount(stored: Path, train: Split, folder: Path) -> None:
    """A model that is fine-tuned learns the new references' priors, but keeps the figures that sized it."""
    _count(train, folder)
    old, new = (safetensors.numpy.load(path.read_bytes()) for path in (stored, folder / _FILE))
    sizes = {name: old[name] for name in ("documents1", "reference_words")}
    safetensors.numpy.save_file(new | sizes, folder / _FILE)


def _describe(
    documents: np.ndarray, uses: np.ndarray, taken: np.ndarray, taken_uses: np.ndarray
) -> np.ndarray:
    """How much evidence there is; and three rates, in logarithms, each shrunk towards that of all grams."""
    features = [np.log1p(documents) / 4]
    for counts in (uses, taken, taken_uses):
        expected = documents * (counts.sum() + 1) / (documents.sum() + 1)
        features.append(np.log((counts + 1) / (expected + 1)))
    return np.stack(features, axis=1)
