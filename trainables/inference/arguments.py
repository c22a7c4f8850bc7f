"""Checking what a caller asks a model for."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Literal

from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.length import WHOLE_DOCUMENT, Length

Amount = int | Literal["auto"]

_ITEMS_LOOKED_AT = 9
_LONGEST_SENTENCE = 1500  # characters
_INNER_STOP = re.compile(r"[.!?]\S{0,3}\s+\S|[。！？।]\s?\w")  # splitting a text with none would be wasted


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
    """Whether most of the first items are more than one sentence. A few may be, since splitters disagree."""
    items = sentences[:_ITEMS_LOOKED_AT]
    return 2 * sum(map(_is_several_sentences, items)) > len(items)


def _is_several_sentences(text: str) -> bool:
    from trainables.corpus.sentences import split_sentences

    if len(text) > _LONGEST_SENTENCE:
        return True
    return _INNER_STOP.search(text) is not None and len(split_sentences(text)) > 1


def _at_least_one(amount: Any, unit: str) -> int:
    if not _is_whole(amount):
        raise InputError(f"The number of {unit}s must be a whole number, not {amount!r}.")
    if int(amount) < 1:
        raise InputError(f"A summary needs at least 1 {unit}, not {amount}.")
    return int(amount)


def _is_whole(amount: object) -> bool:
    return isinstance(amount, Integral) and not isinstance(amount, bool)
