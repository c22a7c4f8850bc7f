"""Make paragraphs of lines: a line break ends one, unless it only wraps the text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from trainables.corpus.text.boundaries import ITEM_NUMBER, STOP
from trainables.corpus.text.pages import join_broken_words, without_page_furniture

_ITEM = re.compile(rf"\s*+(?:[-*+•◦▪‣·–—]|{ITEM_NUMBER}|\(?[a-z]\)|\([ivx\d]{{1,4}}\)|\d\d?(?:\.\d\d?)++)\s")
_TIME = r"[\[(]?\d[\d:./, -]{3,22}+(?:[AP]M ?)?[\])-]?\s*+"
_TURN = re.compile(rf"\s*+(?:{_TIME})?(?:[#@\[]?\w[\w.'#\]-]*+(?: [\w.'()-]++){{0,2}}(?::\s|：)|<\S+> |>> )")
_NUMBER_ALONE = re.compile(rf"\s*+{ITEM_NUMBER}\s*+")
_BROKEN_WORD = re.compile(r"[^\W\d_]{2}[-‐\xad][ \r]*+$")
_NEAR = 12  # lines between two items of one list, or two turns of one conversation
_ANY_WIDTH = 1  # with which every line is full


def paragraphs(text: str, *, flowing: bool = False) -> Iterator[str]:
    """The text's paragraphs, headings, list items and speakers' turns.

    Args:
        text: Plain text.
        flowing: Whether blank lines part its paragraphs, as in Markdown, so that any line may wrap.
    """
    lines = text.replace("\f", "\n\n").split("\n")
    if len(lines) == 1:
        yield text
        return
    width = _ANY_WIDTH if flowing else _wrap_width(lines)
    if not flowing:
        lines = without_page_furniture(lines, wrapped=width > 0)
    openers = _series(lines, _ITEM) | _series(lines, _TURN)
    start = 0
    for end, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        if end in openers or not _runs_on(line, following, width, opening=lines[start]):
            yield join_broken_words("\n".join(lines[start:end]), text)
            start = end


def _runs_on(line: str, following: str, width: float, opening: str) -> bool:
    """Whether the paragraph that began with `opening` goes on from `line` to the next."""
    words = following.split(maxsplit=1)
    if not words or not line.strip():
        return False
    if width == _ANY_WIDTH or _BROKEN_WORD.search(line[-8:]):
        return True
    if line == opening and _NUMBER_ALONE.fullmatch(line):
        return True
    is_full = len(line) + len(words[0]) >= 0.85 * width and len(following) <= 1.5 * width
    return is_full or (words[0].islower() and not opening.islower() and not STOP.search(line[-20:]))


def _series(lines: list[str], opening: re.Pattern[str]) -> set[int]:
    """The lines that open in this way, near another that does. One alone is an accident of wrapping."""
    numbers = [number for number, line in enumerate(lines) if opening.match(line)]
    return {number for pair in pairwise(numbers) if pair[1] - pair[0] <= _NEAR for number in pair}


def _wrap_width(lines: list[str]) -> float:
    """The usual length of a line in hard-wrapped text; 0 for any other."""
    inner = [line for line, following in pairwise(lines) if line.strip() and following.strip()]
    broken = [len(line) for line in inner if not STOP.search(line[-20:])]
    if 2 * len(broken) <= len(inner) or not any(STOP.search(line[-20:]) for line in lines):
        return 0
    width = median(broken)
    return width if 30 <= width <= 160 else 0
