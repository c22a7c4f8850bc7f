"""How long a summary may be, and picking sentences within that.

`Length` is the one form that a length takes in a program. A caller's `sentences` and `words` become one in
`Length.parse`, a study's in `Study.length`, and a saved model's in `model_folder.stored_length`.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from trainables.errors import InputError

CountOrAuto = int | Literal["auto"]  # a number of sentences, as a user gives it

MOST_PICKS = 100  # sentences in a summary that a study can ask for
WHOLE_DOCUMENT = 5000  # sentences that `max_sentences: auto` reads

_QUOTATION_MARK = re.compile("[\"'`‘’‚‛“”„‟«»‹›「」『』]")
_FINAL_STOPS = ".,;:!。、।"  # a question is not the statement that has the same words


@dataclass(frozen=True)
class Length:
    """The length of a summary. With neither field set, the model chooses.

    Attributes:
        sentences: Exactly this many, or at most this many beside a word budget.
        words: A hard cap, on words counted between spaces.
    """

    sentences: int | None = None
    words: int | None = None

    @classmethod
    def parse(cls, sentences: CountOrAuto | None, words: int | None = None) -> "Length":
        """The length that a caller's arguments ask for.

        Args:
            sentences: None and "auto" both leave the number to the model.
            words: The word budget, if there is one.

        Raises:
            InputError: If either is not a whole number of at least 1.
        """
        return cls(
            None if sentences in (None, "auto") else _at_least_one(sentences, "sentence"),
            None if words is None else _at_least_one(words, "word"),
        )

    @property
    def is_auto(self) -> bool:
        """Whether the number of sentences is left to the model."""
        return self.sentences is None

    def or_sentences(self, k: int) -> "Length":
        """This length for a system that cannot choose its own: `k` sentences, if neither field is set."""
        if self.sentences is None and self.words is None:
            return Length(k)
        return self


def sentences_to_read(max_sentences: CountOrAuto) -> int:
    """A caller's `max_sentences` as a number. Raises `InputError` if no model can read that many."""
    if max_sentences == "auto":
        return WHOLE_DOCUMENT
    if not _is_whole(max_sentences) or not 1 <= max_sentences <= WHOLE_DOCUMENT:
        raise InputError(f"max_sentences must be auto or from 1 to {WHOLE_DOCUMENT}, not {max_sentences!r}.")
    return int(max_sentences)


def _at_least_one(amount: Any, unit: str) -> int:
    if not _is_whole(amount):
        raise InputError(f"The number of {unit}s must be a whole number, not {amount!r}.")
    if amount < 1:
        raise InputError(f"A summary needs at least 1 {unit}, not {amount}.")
    return int(amount)


def _is_whole(amount: object) -> bool:
    return isinstance(amount, Integral) and not isinstance(amount, bool)


def count_words(sentence: str) -> int:
    """The words of a text as a budget counts them: between spaces."""
    return len(sentence.split())


def word_counts(sentences: Sequence[str]) -> np.ndarray:
    """The number of words in each sentence."""
    return np.array([count_words(sentence) for sentence in sentences], np.int64)


def wording(sentence: str) -> str:
    """A sentence without its case, spacing, quotation marks and final stop. Repeats have the same one."""
    folded = _QUOTATION_MARK.sub("", unicodedata.normalize("NFKC", sentence).casefold())
    return "".join(folded.split()).rstrip(_FINAL_STOPS)


def first_copies(sentences: Sequence[str]) -> np.ndarray:
    """For each sentence, the index of the first with the same wording: its own, unless it is a repeat."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(wording(s), index) for index, s in enumerate(sentences)], np.int64)


def fill(
    ranking: Iterable[int], sentences: Sequence[str], length: Length, keep_repeats: bool = False
) -> np.ndarray:
    """Go down a ranking, and take each sentence that still fits.

    Args:
        ranking: Indices into `sentences`, the most wanted first.
        sentences: The document's text.
        length: The caps. A field that is None caps nothing.
        keep_repeats: Whether to take a sentence whose wording has been taken already.

    Returns:
        Ascending indices, to which no ranked sentence could be added. Empty if none fits.
    """
    picked: list[int] = []
    wordings: set[str] = set()
    words = 0
    for index in ranking:
        if len(picked) == length.sentences or words == length.words:
            break
        cost = count_words(sentences[index])
        if length.words is not None and not 0 < cost <= length.words - words:
            continue
        if not keep_repeats:
            if (text := wording(sentences[index])) in wordings:
                continue
            wordings.add(text)
        picked.append(index)
        words += cost
    return np.array(sorted(picked), np.int64)


def fit(
    picked: Sequence[int] | np.ndarray,
    scores: Sequence[float] | np.ndarray,
    sentences: Sequence[str],
    length: Length,
    fills_budget: bool = True,
) -> np.ndarray:
    """Make a model's pick free of repeats, and fit it to a word budget.

    The picked sentences come first, since a model may know better than its scores for single sentences do.
    The others that it scored then take the place of a repeat, or fill what is left of the budget.

    Args:
        picked: The sentences that the model would pick.
        scores: How much it wants each sentence that it read.
        sentences: The document's text.
        length: Without a word budget, the result has as many sentences as `picked`, if that many differ.
        fills_budget: If not, a budget only drops picks. Where none fits, it gets the best sentence that does.

    Returns:
        Ascending indices.
    """
    if length.words is None:
        length = Length(len(picked))
    by_score = np.argsort(-np.asarray(scores[: len(sentences)], np.float64), kind="stable").tolist()
    own = {int(index) for index in picked}
    ranking = [index for index in by_score if index in own]
    ranking += sorted(own.difference(ranking))
    ranking += [index for index in by_score if index not in own]
    if length.words is None or fills_budget:
        return fill(ranking, sentences, length)
    wanted = set(fill(ranking, sentences, Length(len(own))).tolist())
    kept = fill([index for index in ranking if index in wanted], sentences, length)
    return kept if len(kept) else fill(ranking, sentences, Length(1, length.words))
