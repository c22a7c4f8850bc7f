"""Split articles and summaries into verbatim sentences."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import median

_MARKER = re.compile(r"</?[qtsSn]>")
_SUMMARY_BREAK = re.compile(rf"{_MARKER.pattern}|[\n\r\t]| {{3,}}")
_STOP = re.compile(r"[.!?…。！？।][\s\"'”’»)]{0,4}$")
_WORD = re.compile(r"\w+")

_LOOSE_MARK = re.compile(r"[.,](?<=\s.)(?!\S)")
_ATTACHED_MARK = re.compile(r"[.,](?<=\w{4}.)(?!\S)")  # few abbreviations are this long
_TOKENISED_END = re.compile(r"\s(?:\.|[!?]+)(?:\s(?:''|”|\)|-rrb-))*(?!\S)", re.IGNORECASE)

_WINDOW = 8000  # characters
_MASKED = re.compile(r"[\"“”„«»`\r\n]|['‘’](?:(?!\w)|(?<!\w.))")
_CLOSING_QUOTES = re.compile(r"[\"'“”’«»]{1,3}(?!\S)|”")
_SCRIPTS = {"ru": re.compile("[а-я]"), "hi": re.compile("[\u0900-\u097f]"), "zh": re.compile("[一-鿿]")}
_GERMAN = re.compile(r"\b(?:der|die|das|und|ist|nicht|ein|eine|mit|von|für|auf|sich|im|zu)\b", re.IGNORECASE)
_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|was|that|for|with|on|it)\b", re.IGNORECASE)


def split_sentences(text: str, language: str | None = None) -> list[str]:
    """An article's sentences, each a stripped substring of it. `language` is guessed when not given."""
    tokenised = len(_LOOSE_MARK.findall(text)) > 5 * len(_ATTACHED_MARK.findall(text))
    language = language or ("en" if tokenised else _guess_language(text[:1000]))
    cased = not text.islower()
    sentences = []
    for part in _MARKER.split(text):
        for paragraph in _paragraphs(part):
            ends = _tokenised_ends(paragraph) if tokenised else _prose_ends(paragraph, language, cased)
            sentences += _cut(paragraph, ends)
    return sentences


def split_summary(text: str, language: str | None = None) -> list[str]:
    """A summary's sentences: as it marks them, or by its punctuation where it marks none."""
    parts = _SUMMARY_BREAK.split(text.strip())
    if len(parts) > 1:
        return strip_markers(parts)
    if not _STOP.search(text) and ". " not in text:
        # Two spaces may be a typist's slip, so they count only where nothing else marks the ends.
        parts = text.split("  ")
    return [sentence for part in parts for sentence in split_sentences(part, language)]


def strip_markers(sentences: Iterable[str]) -> list[str]:
    """Sentences that came already split, without markers, padding or blanks."""
    return [
        stripped
        for sentence in sentences
        for part in (_MARKER.split(sentence) if "<" in sentence else (sentence,))
        if (stripped := part.strip())
    ]


def _guess_language(sample: str) -> str:
    for language, letter in () if sample.isascii() else _SCRIPTS.items():
        if len(letter.findall(sample)) > len(sample) / 4:
            return language
    german = len(_GERMAN.findall(sample))
    return "de" if german > 1 and german > len(_ENGLISH.findall(sample)) + 1 else "en"


def _paragraphs(text: str) -> Iterator[str]:
    """Cut at every line break but those that only wrap a paragraph."""
    lines = text.split("\n")
    width = _wrap_width(lines)
    start = 0
    for end, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        words = following.split(maxsplit=1)
        full = words and len(line) + len(words[0]) >= 0.85 * width and len(following) <= 1.5 * width
        runs_on = words and words[0].islower() and not line.islower() and not _STOP.search(line)
        if not (line.strip() and (full or runs_on)):
            yield "\n".join(lines[start:end])
            start = end


def _wrap_width(lines: list[str]) -> float:
    """The usual length of a line in hard-wrapped text; 0 for any other."""
    inner = [line for line, following in pairwise(lines) if line.strip() and following.strip()]
    broken = [len(line) for line in inner if not _STOP.search(line)]
    if 2 * len(broken) <= len(inner) or not any(map(_STOP.search, lines)):
        return 0
    width = median(broken)
    return width if 30 <= width <= 160 else 0


def _tokenised_ends(paragraph: str) -> Iterator[int]:
    """A tokeniser leaves abbreviations whole, so every full stop that stands alone ends a sentence."""
    quotes = start = 0
    for stop in _TOKENISED_END.finditer(paragraph):
        quotes += paragraph.count('"', start, stop.end())
        start = stop.end()
        yield start + 2 if quotes % 2 and paragraph.startswith(' "', start) else start


def _prose_ends(paragraph: str, language: str, cased: bool) -> Iterator[int]:
    # The library keeps a quotation whole, however long, so it is shown the text without the marks.
    plain = _MASKED.sub(" ", paragraph)
    if language == "hi" and "।" in plain:  # where the danda ends sentences, a full stop only abbreviates
        plain = plain.replace(".", " ")
    for end in _library_ends(plain, language):
        following = _WORD.search(paragraph, end)
        if not (cased and following and following[0].islower()):
            closing = _CLOSING_QUOTES.match(paragraph, end)
            yield closing.end() if closing else end


def _library_ends(text: str, language: str) -> Iterator[int]:
    """A window at a time, because the library takes quadratic time on text without spaces."""
    import sentencex

    start = 0
    while start < len(text):
        window = text[start : start + _WINDOW]
        ends = [0]
        for sentence in filter(None, map(str.strip, sentencex.segment(language, window))):
            ends.append(max(ends[-1], window.find(sentence, ends[-1])) + len(sentence))
        yield from (start + end for end in ends[1:-1])  # the last is only where the window ends
        is_last = start + _WINDOW >= len(text)
        start += _WINDOW if is_last or len(ends) < 3 else ends[-2]


def _cut(paragraph: str, ends: Iterable[int]) -> list[str]:
    """Cut at `ends`; stray punctuation stays with the sentence beside it."""
    spans: list[tuple[int, int]] = []
    for start, end in pairwise([0, *sorted(ends), len(paragraph)]):
        if _WORD.search(paragraph, start, end):
            spans.append((start if spans else 0, end))
        elif spans:
            spans[-1] = (spans[-1][0], end)
    return [text for start, end in spans or [(0, len(paragraph))] if (text := paragraph[start:end].strip())]
