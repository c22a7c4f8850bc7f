"""Copies and near copies among documents, found by MinHash in near-linear time.

A text is taken as its *shingles*: every run of 16 letters and digits, whatever their case and whatever stands
between them, so neither the language nor the tokenizer matters. Two documents are copies if

- they have the same letters and digits; or
- they share half of their shingles (the Jaccard index), even when boilerplate is not counted; or
- they share three quarters, boilerplate included, and have the same summary.

Boilerplate is what more than 20 different texts hold, or most texts of a smaller corpus. So documents that
fill in one template are distinct, and the last rule finds a story reprinted so often as to look like one.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from trainables.corpus.document import Document
from trainables.kernels import kernel

_BINS = 64  # of one-permutation hashing (Li et al., 2012); each keeps its least hash, or 0 if it has none
_TEXT, _SUMMARY = slice(_BINS, _BINS + 2), slice(_BINS + 2, _BINS + 4)  # their digests follow the bins
_SKETCH = np.dtype((np.uint32, _BINS + 4))
_SHINGLE = 16  # letters
_BOILERPLATE, _LEAST_BOILERPLATE = 20, 8  # texts
_NEAR, _NEAR_WITH_SUMMARY = 0.5, 0.75
_EVIDENCE = 8  # bins, since fewer may agree by chance
_BATCH = 20_000  # pairs that are compared at once


def copies_of(documents: Iterable[Document], others: Iterable[Document]) -> np.ndarray:
    """For each of `documents`, whether it is a copy or a near copy of any of `others`.

    Each iterable is read once, and 272 bytes of each document are kept.
    """
    own, other = sketches(documents), sketches(others)
    labels = find_copies(np.concatenate([own, other]))
    return np.isin(labels[: len(own)], labels[len(own) :])


def sketches(documents: Iterable[Document]) -> np.ndarray:
    """A row of `sketch` for each document."""
    return np.fromiter(map(sketch, documents), _SKETCH)


def sketch(document: Document) -> np.ndarray:
    """All that `find_copies` needs of a document."""
    least, text = _scan(_code_points(document.sentences), _is_letter())
    _, summary = _scan(_code_points(document.reference), _is_letter())
    bins = ~(least >> np.uint64(16)).astype(np.uint32)
    return np.concatenate([bins, np.array([text, summary], np.uint64).view(np.uint32)])


def find_copies(sketched: np.ndarray) -> np.ndarray:
    """For each sketch, the first row that it is a copy of, directly or through others; else its own row."""
    text = np.ascontiguousarray(sketched[:, _TEXT]).view(np.uint64).ravel()
    _, distinct, inverse = np.unique(text, return_index=True, return_inverse=True)
    labels = np.where(text == 0, np.arange(len(text)), distinct[inverse])
    for first, second in _near_pairs(sketched[distinct]):
        labels = joined(labels, distinct[first], distinct[second])
    return labels


def joined(labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge the set of each row in `first` with that of its partner. A set's label is its first row."""
    while (apart := labels[first] != labels[second]).any():
        first, second, labels = first[apart], second[apart], labels.copy()
        ends = labels[first], labels[second]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        while (labels != (parents := labels[labels])).any():
            labels = parents
    return labels


def _near_pairs(sketched: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Only rows that agree in a bin are compared, and each with a bounded number of others."""
    bins, summary = sketched[:, :_BINS], np.ascontiguousarray(sketched[:, _SUMMARY]).view(np.uint64).ravel()
    is_own, most = bins != 0, min(_BOILERPLATE, max(_LEAST_BOILERPLATE, len(bins) // 2))
    for column in range(_BINS):
        _, inverse, counts = np.unique(bins[:, column], return_inverse=True, return_counts=True)
        is_own[:, column] &= counts[inverse] <= most
    _, inverse, counts = np.unique(summary, return_inverse=True, return_counts=True)
    shares_summary = (counts[inverse] > 1) & (summary != 0)
    for column in range(_BINS):
        values = bins[:, column]
        candidates = itertools.chain(
            _equal_pairs(values, is_own[:, column], most),
            _equal_pairs(values ^ summary, shares_summary, 1),
        )
        near = [np.empty((2, 0), np.int64)]
        for a, b in candidates:
            left, right = bins[a], bins[b]
            filled, own = (left | right) != 0, is_own[a] | is_own[b]
            agree = (left == right) & filled
            share, own_agree = agree.sum(1) / np.maximum(filled.sum(1), 1), (agree & own).sum(1)
            is_near = (share >= _NEAR) & (own_agree >= np.maximum(_NEAR * own.sum(1), _EVIDENCE))
            is_near |= (share >= _NEAR_WITH_SUMMARY) & shares_summary[a] & (summary[a] == summary[b])
            near.append(np.stack([a, b])[:, is_near])
        first, second = np.concatenate(near, axis=1)
        yield first, second


def _equal_pairs(
    values: np.ndarray, among: np.ndarray, neighbours: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of pairs of rows: each row of the mask `among`, with the next `neighbours` of equal value."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(values[rows], kind="stable")]
    ordered = values[rows]
    for distance in range(1, neighbours + 1):
        places = np.flatnonzero(ordered[:-distance] == ordered[distance:])
        if not len(places):
            return
        for start in range(0, len(places), _BATCH):
            batch = places[start : start + _BATCH]
            yield rows[batch], rows[batch + distance]


def _code_points(sentences: Sequence[str]) -> np.ndarray:
    folded = unicodedata.normalize("NFKC", "".join(sentences)).casefold()
    return np.frombuffer(folded.encode("utf-32-le", "replace"), "<u4")


@functools.cache
def _is_letter() -> np.ndarray:
    """By code point, up to a last entry that stands for all the rare scripts above it."""
    return np.array([unicodedata.category(chr(point))[0] in "LMN" for point in range(0x10001)])


@kernel
def _mixed(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _scan(points: np.ndarray, is_letter: np.ndarray) -> tuple[np.ndarray, np.uint64]:
    """The least hash of a shingle in each bin, and a digest of all the letters: 0 if there are none."""
    least, window, digest, letters = np.full(_BINS, ~np.uint64(0)), np.uint64(0), np.uint64(0), 0
    for point in points:
        if is_letter[min(point, len(is_letter) - 1)]:
            window = (window << np.uint64(64 // _SHINGLE)) + _mixed(np.uint64(point))  # old letters fall off
            hashed = _mixed(window)
            digest, letters = _mixed(digest + hashed), letters + 1
            if letters >= _SHINGLE:
                place = hashed >> np.uint64(58)
                least[place] = min(least[place], hashed)
    return least, digest
