"""Cut text that marks no sentence ends, such as recognised speech or Thai, into units of like length."""

import functools
from typing import Any

from trainables.corpus.notices import warn_once

UNIT = 20  # words
_LONGEST_UNMARKED = 40  # words without punctuation that are still taken for one sentence
_LONGEST_WITH_STOP = 80
_LONGEST_WITH_COMMAS = 250
_STOPS = ".!?。！？।"
_COMMAS = ",;:，；：、،"
_CONNECTIVES = frozenset({"and", "but", "so", "then", "because", "now", "okay"})


def cut_unpunctuated(sentences: list[str]) -> list[str]:
    """The sentences, with those that are too long to be one cut into units. It warns once."""
    ended = sum(sentence[-1] in _STOPS for sentence in sentences)
    is_punctuated = 2 * ended > len(sentences) > 1
    units = []
    for sentence in sentences:
        if len(sentence) <= 2 * _LONGEST_UNMARKED:
            units.append(sentence)
        else:
            units += _units(sentence, _longest(sentence, is_punctuated))
    return units


def _longest(text: str, among_sentences: bool) -> int:
    """The most words that this may have and still be one sentence."""
    has_stop = text[-1] in _STOPS
    if has_stop and "," in text:
        return _LONGEST_WITH_COMMAS
    if len(text) > 2 * _LONGEST_WITH_STOP and sum(map(text.count, _COMMAS)) > len(text) / 200:
        return _LONGEST_WITH_COMMAS
    return _LONGEST_WITH_STOP if has_stop or among_sentences else _LONGEST_UNMARKED


def _units(text: str, longest: int) -> list[str]:
    if len(text) <= 2 * longest or (text.isascii() and len(text.split()) <= longest):
        return [text]
    words = [word.span() for word in _word_pattern().finditer(text)]
    if len(words) <= longest:
        return [text]
    warn_once(
        f"Some text marks no sentence ends, so it was cut into units of about {UNIT} words. "
        "Punctuate it, or give it as a list of sentences, for better summaries."
    )
    units, first = [], 0
    while len(words) - first > 1.5 * UNIT:
        places = range(first + UNIT // 2, min(first + 3 * UNIT // 2, len(words) - UNIT // 2) + 1)
        _, following = max((_pause(text, words, i) - abs(i - first - UNIT), i) for i in places)
        units.append(text[words[first][0] : words[following - 1][1]])
        first = following
    return [*units, text[words[first][0] :]]


def _pause(text: str, words: list[tuple[int, int]], place: int) -> int:
    """How likely a speaker paused before this word, as the words of length that it is worth."""
    before, word = (text[start:end] for start, end in words[place - 1 : place + 1])
    gap = text[words[place - 1][1] : words[place][0]]
    if not word[0].isalnum():
        return -UNIT
    if before[-1] in _COMMAS:
        return 2 * UNIT
    if "\n" in gap or (word.lower() in _CONNECTIVES and before.lower() not in _CONNECTIVES):
        return UNIT + UNIT // 2
    return UNIT if gap else 0  # Thai puts spaces only between clauses


@functools.cache
def _word_pattern() -> Any:
    """A word, or as many letters as make one in a script that has no spaces."""
    import regex

    ideographs, letters = r"\p{Han}\p{Hiragana}\p{Katakana}", r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    return regex.compile(
        rf"(?:[{ideographs}]\p{{M}}*){{1,2}}|(?:[{letters}]\p{{M}}*){{1,4}}|[^\s{ideographs}{letters}]+"
    )
