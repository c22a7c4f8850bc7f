"""How much text lies beyond `max_sentences`."""

import operator
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from trainables.length import WHOLE_DOCUMENT, count_words


@dataclass(frozen=True)
class Unread:
    """The text that no model sees, beside all the text. It is false if there is none, and two add up.

    Attributes:
        documents: Those whose end is cut off.
        sentences: Those cut off.
        words: Those cut off, counted between spaces.
        total_documents: All documents, cut or whole.
        total_sentences: All their sentences.
        total_words: All their words.
    """

    documents: int = 0
    sentences: int = 0
    words: int = 0
    total_documents: int = 0
    total_sentences: int = 0
    total_words: int = 0

    @classmethod
    def of(cls, sentences: Sequence[str], read: int) -> "Unread":
        """Of one document, of whose sentences the first `read` are read."""
        cut, words = sentences[read:], _count_words(sentences[:read])
        cut_words = _count_words(cut)
        return cls(int(len(cut) > 0), len(cut), cut_words, 1, len(sentences), words + cut_words)

    def row(self) -> np.ndarray:
        """The fields in order, as the store keeps them."""
        return np.array(list(vars(self).values()))

    def __add__(self, other: "Unread") -> "Unread":
        return Unread(*map(operator.add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return self.documents > 0


def unread_warning(unread: Unread, max_sentences: int) -> str:
    """What to tell the user about text that is left unread.

    Args:
        unread: How much there is, which must be some.
        max_sentences: The limit that cut it off.
    """
    if max_sentences < WHOLE_DOCUMENT:
        remedy = f"Set max_sentences to auto to read up to {WHOLE_DOCUMENT:,} sentences of each."
    else:
        remedy = "Divide longer documents into parts to have them read."
    return (
        f"Text after sentence {max_sentences:,} is not read, in {unread.documents:,} of "
        f"{unread.total_documents:,} documents ({_share(unread.documents, unread.total_documents)}): "
        f"{unread.sentences:,} of {unread.total_sentences:,} sentences, and "
        f"{_share(unread.words, unread.total_words)} of the words. {remedy}"
    )


def _count_words(sentences: Sequence[str]) -> int:
    return count_words(" ".join(sentences))


def _share(part: int, whole: int) -> str:
    share = part / max(whole, 1)
    return "under 1%" if share < 0.01 else f"{share:.0%}"
