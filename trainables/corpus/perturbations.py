"""The thesis's five orders of sentences (§3.2), which show how much a model relies on position."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trainables.corpus.document import Document
from trainables.corpus.split import Split
from trainables.errors import InputError, unknown

PERTURBATIONS = ("original", "random", "reverse", "insert_lead", "insert_lead3")


def perturb(split: Split, name: str, seed: int) -> Iterator[Document]:
    """The documents with their sentences reordered, or with one of another document put among the first.

    Args:
        split: The documents.
        name: One of `PERTURBATIONS`.
        seed: Seeds each document's draws together with its id.
    """
    if name not in PERTURBATIONS:
        raise unknown("perturbation", name, PERTURBATIONS)
    for index in range(len(split)):
        document = split.document(index)
        rng = np.random.default_rng([seed, zlib.crc32(document.id.encode())])
        sentences = list(document.sentences)
        if name == "random":
            rng.shuffle(sentences)
        elif name == "reverse":
            sentences.reverse()
        elif name != "original":
            position = 0 if name == "insert_lead" else rng.integers(min(3, len(sentences) + 1))
            sentences.insert(position, _foreign_sentence(split, index, rng))
        yield replace(document, sentences=sentences)


def _foreign_sentence(split: Split, index: int, rng: np.random.Generator) -> str:
    if len(split) < 2:
        raise InputError("Inserting a sentence of another document needs two documents in each split.")
    sentences = split.document((index + int(rng.integers(1, len(split)))) % len(split)).sentences
    return sentences[int(rng.integers(len(sentences)))]
