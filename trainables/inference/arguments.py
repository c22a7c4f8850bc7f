"""Checking what a caller asks a model for."""

import statistics
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Literal

from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.length import WHOLE_DOCUMENT, Length

Amount = int | Literal["auto"]

_DOCUMENT_CHARACTERS = 100  # a shorter text is not worth a summary, however many sentences it has
_ITEMS_LOOKED_AT = 9


def checked_length(sentences: Amount | None, words: int | None) -> Length:
    """The length that these arguments ask for."""
    return Length(
        None if sentences in (None, "auto") else _at_least_one(sentences, "sentence"),
        None if words is None else _at_least_one(words, "word"),
    )


def checked_reach(max_sentences: Amount) -> int:
    """How many sentences of a document to read."""
    if max_sentences == "auto":
        return WHOLE_DOCUMENT
    if not _is_whole(max_sentences) or not 1 <= max_sentences <= WHOLE_DOCUMENT:
        raise InputError(f"max_sentences must be auto or from 1 to {WHOLE_DOCUMENT}, not {max_sentences!r}.")
    return int(max_sentences)


def as_document(name: str, text: str | Sequence[str]) -> Document:
    """A document from raw text, or from the list of its sentences."""
    from trainables.corpus.sentences import split_sentences

    if isinstance(text, str):
        return Document(name, split_sentences(text))
    rule = f"Document {name} must be a string or a list of strings"
    if isinstance(text, bytes | dict) or not isinstance(text, Iterable):
        raise InputError(f"{rule}, not {type(text).__name__}.")
    sentences = list(text)
    for sentence in sentences:
        if not isinstance(sentence, str):
            raise InputError(f"{rule}, but one of its items is {type(sentence).__name__}.")
    return Document(name, sentences)


def look_like_documents(sentences: Sequence[str]) -> bool:
    """Whether the usual item has three sentences or more. Splitters disagree too often for two to tell."""
    from trainables.corpus.sentences import split_sentences

    counts = [
        len(split_sentences(item)) if len(item) >= _DOCUMENT_CHARACTERS else 1
        for item in sentences[:_ITEMS_LOOKED_AT]
    ]
    return bool(counts) and statistics.median(counts) >= 3


def _at_least_one(amount: Any, unit: str) -> int:
    if not _is_whole(amount):
        raise InputError(f"The number of {unit}s must be a whole number, not {amount!r}.")
    if int(amount) < 1:
        raise InputError(f"A summary needs at least 1 {unit}, not {amount}.")
    return int(amount)


def _is_whole(amount: object) -> bool:
    return isinstance(amount, Integral) and not isinstance(amount, bool)
