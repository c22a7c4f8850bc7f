"""A document and its references as word numbers, which is all that ROUGE reads."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.objective import Objective

# What kernels get of a document: its words, their bounds, all references in a row, their ends and LCS masks.
Packed = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Alternative(NamedTuple):
    """A further reference summary of a document."""

    words: np.ndarray  # int32, numbered as the document's are
    lcs: np.ndarray  # see `lcs_masks`


class Numbered(Protocol):
    """The part of a `trainables.corpus.example.Example` that ROUGE reads."""

    @property
    def words(self) -> np.ndarray: ...
    @property
    def bounds(self) -> np.ndarray: ...
    @property
    def reference(self) -> np.ndarray: ...
    @property
    def lcs(self) -> np.ndarray: ...
    @property
    def alternatives(self) -> tuple[Alternative, ...]: ...
    @property
    def objective(self) -> Objective: ...
    @property
    def sentences(self) -> Sequence[str]: ...
    def __len__(self) -> int: ...


def packed(example: Numbered) -> Packed:
    """The arrays of `example` in the form that kernels take."""
    if not example.alternatives:
        ends = np.array([len(example.reference)])
        return example.words, example.bounds, example.reference, ends, example.lcs
    references, masks = zip((example.reference, example.lcs), *example.alternatives, strict=True)
    ends = np.cumsum([len(reference) for reference in references])
    return example.words, example.bounds, np.concatenate(references), ends, np.hstack(masks)


@kernel
def number_words(hashes: np.ndarray, sentences: int) -> tuple[np.ndarray, ...]:
    """Number words by their first appearance, through an open-addressed table.

    Args:
        hashes: Those of `Tokenizer.hashes`: a document's sentences, and then its reference's.
        sentences: How many of the sentences are the document's.

    Returns:
        The `words`, `bounds`, `stems`, `reference` and `reference_bounds` of an `Example`.
    """
    size = 16
    while size < 2 * len(hashes):
        size *= 2
    slots = np.full(size, -1, np.int32)
    known = np.empty(len(hashes), np.int64)
    numbers = np.empty(len(hashes), np.int32)
    bounds = np.zeros((hashes == 0).sum() + 1, np.int32)
    distinct = words = sentence = 0
    for code in hashes:
        if code == 0:
            sentence += 1
            bounds[sentence] = words
            continue
        slot = (code >> 1) & (size - 1)
        while slots[slot] >= 0 and known[slots[slot]] != code:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], known[distinct] = distinct, code
            distinct += 1
        numbers[words] = slots[slot]
        words += 1
    end = bounds[sentences]
    stems = (known[:distinct] >> 32).astype(np.uint32)
    reference_bounds = (bounds[sentences:] - end).astype(np.int32)
    return numbers[:end], bounds[: sentences + 1], stems, numbers[end:words], reference_bounds
