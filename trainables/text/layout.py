"""From lines to paragraphs: a line break ends a paragraph, unless it only wraps the text.

A paragraph is a slice of the text, with its line breaks still in it. The two exceptions undo what printing
did: page numbers go, with the running heads beside them, and a word that a line's end broke is joined.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from trainables.text.boundaries import ITEM_NUMBER, STOP

_ITEM = re.compile(rf"\s*+(?:[-*+•◦▪‣·–—]|{ITEM_NUMBER}|\(?[a-z]\)|\([ivx\d]{{1,4}}\)|\d\d?(?:\.\d\d?)++)\s")
_TIME = r"[\[(]?\d[\d:./, -]{3,22}+(?:[AP]M ?)?[\])-]?\s*+"
_TURN = re.compile(rf"\s*+(?:{_TIME})?(?:[#@\[]?\w[\w.'#\]-]*+(?: [\w.'()-]++){{0,2}}(?::\s|：)|<\S+> |>> )")
_NUMBER_ALONE = re.compile(rf"\s*+{ITEM_NUMBER}\s*+")
_ENDS_MID_WORD = re.compile(r"[^\W\d_]{2}[-‐\xad][ \r]*+$")
_NEAR = 12  # lines between two items of one list, or two turns of one conversation
_ANY_WIDTH = 1  # a width at which every line counts as full
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){5}\s*+\S{1,7}\s*+$")
_IDEOGRAPH = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff01-\uff60]")  # with kana and full-width marks
_SCATTERED = 6  # the fewest lines of a word each that are taken for prose

_PAGE_NUMBER = re.compile(
    r"\s*+(?:[-–] )?(?:page )?\d{1,3}(?: ?(?:of|/) ?\d{1,3})?(?: [-–])?\s*+", re.IGNORECASE
)
_PROSE = 30  # characters in a line; the figures of a table lie among shorter ones
_HEAD = 100  # characters in the longest running head

_LINE_END_HYPHEN = re.compile(r"[-‐\xad][ \r]*+\n")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]{2,}+)([-‐\xad])[ \r]*+\n[ \t]*+(?=(\w++))")
_COMPOUND = re.compile(r"\b(\w++)[-‐](?=(\w++))")
_AFTER_HANGING_HYPHEN = frozenset({"and", "or", "und", "oder", "bzw", "och", "og"})  # "pre- and post-war"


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
    if len(lines) >= _SCATTERED:
        lines = list(_with_scattered_words_joined(lines))
    width = _ANY_WIDTH if flowing else _wrap_width(lines)
    if not flowing:
        lines = _without_page_furniture(lines, wrapped=width > 0)
    openers = _series(lines, _ITEM) | _series(lines, _TURN)
    start = 0
    for end, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        if end in openers or not _runs_on(line, following, width, opening=lines[start]):
            yield join_broken_words("\n".join(lines[start:end]), text)
            start = end


def _with_scattered_words_joined(lines: list[str]) -> Iterator[str]:
    """The lines, where prose that has a line break for every space, as from some PDFs, counts as one line."""
    for is_short, group in groupby(lines, lambda line: len(line) < _PROSE and line.strip().count(" ") < 2):
        run = list(group)
        filled = [number for number, line in enumerate(run) if line.strip()] if is_short else []
        if len(filled) >= _SCATTERED and _is_scattered_prose([run[number].strip() for number in filled]):
            run[filled[0] : filled[-1] + 1] = ["\n".join(run[filled[0] : filled[-1] + 1])]
        yield from run


def _is_scattered_prose(lines: list[str]) -> bool:
    """Whether short lines are the words of sentences, and not a list of names, figures or short answers."""
    words = [line for line in lines if " " not in line and not _IDEOGRAPH.search(line)]
    small = sum(word[0].isalpha() and not word[0].isupper() for word in words)
    stops = sum(STOP.search(line) is not None for line in lines)
    return len(words) >= 0.75 * len(lines) and small >= len(lines) / 4 and 0 < stops <= len(lines) / 2


def _runs_on(line: str, following: str, width: float, opening: str) -> bool:
    """Whether the paragraph that began with `opening` goes on from `line` to the next."""
    words = following.split(maxsplit=1)
    if not words or not line.strip() or _CONTENTS_ENTRY.search(line[-30:]):
        return False
    if width == _ANY_WIDTH or _ENDS_MID_WORD.search(line[-8:]):
        return True
    if line == opening and _NUMBER_ALONE.fullmatch(line):
        return True
    next_word = 2 if _IDEOGRAPH.match(words[0]) else _columns(words[0])  # ideographs wrap anywhere
    is_full = _columns(line) + next_word >= 0.85 * width and _columns(following) <= 1.5 * width
    return is_full or (words[0].islower() and not opening.islower() and not STOP.search(line[-20:]))


def _series(lines: list[str], opening: re.Pattern[str]) -> set[int]:
    """The lines that open in this way, near another that does. One alone is an accident of wrapping."""
    numbers = [number for number, line in enumerate(lines) if opening.match(line)]
    return {number for pair in pairwise(numbers) if pair[1] - pair[0] <= _NEAR for number in pair}


def _wrap_width(lines: list[str]) -> float:
    """The usual width of a line in hard-wrapped text; 0 for any other."""
    inner = [line for line, following in pairwise(lines) if line.strip() and following.strip()]
    inner = [line for line in inner if not _CONTENTS_ENTRY.search(line[-30:])]
    broken = [_columns(line) for line in inner if not STOP.search(line[-20:])]
    if 2 * len(broken) <= len(inner) or not any(STOP.search(line[-20:]) for line in lines):
        return 0
    width = median(broken)
    # Ideographs fill their lines exactly, so even a narrow column of them can be told from a list.
    full = sum(abs(columns - width) <= 1 for columns in broken)
    is_column = full >= max(2, 0.8 * len(broken)) and _IDEOGRAPH.search(inner[0])
    return width if (16 if is_column else 30) <= width <= 160 else 0


def _columns(text: str) -> int:
    """The width of text in print, where a Chinese or Japanese character takes two columns."""
    return len(text) if text.isascii() else len(text) + len(_IDEOGRAPH.findall(text))


def _without_page_furniture(lines: list[str], *, wrapped: bool) -> list[str]:
    """The lines, less page numbers and the running heads beside them.

    A running head is known by repeating, or by standing in the middle of a sentence. A sentence that runs
    from one page to the next is put together again.
    """
    filled = [number for number, line in enumerate(lines) if line.strip()]
    texts = [lines[number].strip() for number in filled]
    pages = [
        place
        for place, number in enumerate(filled)
        if _PAGE_NUMBER.fullmatch(texts[place])
        and (
            wrapped
            or not "".join(lines[max(number - 1, 0) : number] + lines[number + 1 : number + 2]).strip()
        )
        and any(len(text) >= _PROSE for text in texts[max(place - 2, 0) : place + 3])
    ]
    neighbours = {place + step for place in pages for step in (-1, 1) if 0 <= place + step < len(texts)}
    counts = Counter(texts[place] for place in neighbours)
    repeated = {text for text, count in counts.items() if count >= max(2, len(pages) / 10)}
    dropped: set[int] = set()
    for place in pages:
        first, last = _furniture_around(place, texts, repeated)
        if _interrupts(texts, first, last):
            dropped.update(range(filled[first - 1] + 1, filled[last + 1]))  # the blank lines too
        else:
            dropped.update(filled[first : last + 1])
    return [line for number, line in enumerate(lines) if number not in dropped]


def _furniture_around(place: int, texts: list[str], repeated: set[str]) -> tuple[int, int]:
    """The first and last line of a page number together with its running heads."""

    def may_be_head(other: int) -> bool:
        if not 0 <= other < len(texts):
            return False
        text = texts[other]
        return len(text) <= _HEAD and not text[0].islower() and not STOP.search(text)

    first = place - 1 if may_be_head(place - 1) and texts[place - 1] in repeated else place
    last = place + 1 if may_be_head(place + 1) and texts[place + 1] in repeated else place
    if last == place and may_be_head(place + 1) and _interrupts(texts, first, place + 1):
        is_short = len(texts[place + 1]) < 0.75 * len(texts[first - 1])  # a full line is the sentence itself
        if is_short:
            last = place + 1
    return first, last


def _interrupts(texts: list[str], first: int, last: int) -> bool:
    """Whether a sentence is open before these lines, and goes on after them."""
    if first == 0 or last + 1 >= len(texts):
        return False
    before, after = texts[first - 1], texts[last + 1]
    is_continued = after[0].islower() or (len(before) >= _PROSE and len(after) >= 0.75 * len(before))
    return is_continued and not STOP.search(before[-20:])


def join_broken_words(paragraph: str, document: str) -> str:
    """Join each word that a line's end broke. Its hyphen stays if the document spells it so elsewhere."""

    def joined(match: re.Match[str]) -> str:
        left, hyphen, right = match.groups()
        if hyphen == "\xad":
            return left
        if right in _AFTER_HANGING_HYPHEN:
            return match[0]
        same_case = right.isupper() if left.isupper() else right.islower()
        is_one_word = (
            right.isalpha() and same_case and (left.lower(), right.lower()) not in _compounds(document)
        )
        return left if is_one_word else left + hyphen

    return _BROKEN_WORD.sub(joined, paragraph) if _LINE_END_HYPHEN.search(paragraph) else paragraph


@functools.lru_cache(maxsize=1)
def _compounds(document: str) -> frozenset[tuple[str, str]]:
    return frozenset(_COMPOUND.findall(document.lower()))
