"""Where the sentences of a paragraph end.

sentencex finds the ends, and this module adds what it lacks: footnotes, formulas, ordinals, citations and
tokenised text. Text that marks no ends at all, such as recognised speech or Thai, is cut into units of about
a sentence. Nothing here changes a character, so every sentence is a slice of its paragraph.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from trainables.text.decoding import warn_once

STOP = re.compile(r"[.!?…。！？।](?:\[[^\]\n]{1,17}\])*+[\s\"'”’»)]{0,4}$")
ITEM_NUMBER = r"(?:\d{1,3}(?:\.\d{1,2})*+|[IVX]{1,6}|[A-Z])[.)]"
# The dots before a page number in a table of contents. An ellipsis has four at most.
_DOT_LEADER = re.compile(r"\.(?<!\.\.)(?<!\. \.)(?: ?\.){4,}+(?=\s*+(?:[A-Z]-)?[\divx]{1,5}\b)")

_WORD = re.compile(r"\w+")
_ONLY_A_NUMBER = re.compile(rf"\W*+{ITEM_NUMBER}\s*+")
_LOOSE_MARK = re.compile(r"[.,](?<=\s.)(?<!\. \.)(?!\S| \. \.)")  # but no row of dots
_ATTACHED_MARK = re.compile(r"[.,](?<=\w{4}.)(?!\S)")  # few abbreviations are this long
_TOKENISED_END = re.compile(r"\s(?:\.|[!?]+)(?:\s(?:''|”|\)|-rrb-))*(?!\S)", re.IGNORECASE)

_WINDOW = 8000  # characters
_QUOTES = re.compile(r"[\"“”„«»`\r\n'‘’](?<!\w['‘’](?=\w))")  # but no apostrophe
_CLOSING_QUOTES = re.compile(r"[\"'“”’«»]{1,3}(?!\S)|”|\s[»›](?!\S)")
_UNCLOSED = re.compile(r"\((?![^()]{0,400}+\)|[^()]{0,99}+\([^()]{0,99}+\)[^()]{0,99}+\))")
_SENTENCE_IN_PARENTHESES = re.compile(r"\((?:(?<=^.)|(?<=[.!?] .))[A-Z][^()]{0,400}+(?<=[.!?])\)(?= +[A-Z])")
_BRACKETED_NOTES = r"(?:\[[^\[\]\n]{1,30}+\])++|[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,˒]*+|[*†‡]{1,2}"
_BARE_NOTES = r"\d{1,3}+(?:[,–-]\d{1,3}+)*+"
# A bare number needs a word before its stop: "3.5" and "v.2" have no footnote.
_FOOTNOTES = re.compile(
    rf"[.!?](?:(?:(?<=[^\W\d_]{{2}}.)|(?<=[)”\"].)|(?=[\"”’]))[\"”’]?{_BARE_NOTES}|[\"”’]?(?:{_BRACKETED_NOTES}))"
    r"(?!\S)"
)
# TeX's formulas. As in Pandoc, dollars that stand as prices do ("$5 or $6") enclose none.
FORMULA = re.compile(
    r"\$\$(?<!\$..)[^$]{1,2000}+\$\$(?!\$)"
    r"|\\\((?:[^\\]++|\\[^()])++\\\)|\\\[(?:[^\\]++|\\[^\[\]])++\\\]"
    r"|\$(?<![\\$].)(?:[^\s$][^$]{0,500}+(?<!\s)\$(?!\w)| (?=[^$]{0,500}?[\\^_=])[^$]{1,500}+\$(?! ?\d))"
)
_EMOJI = "\U0001f000-\U0001faff\u2600-\u27bf\u203c\u2049\u2b50\u2b55\u231a\u231b\u23f0-\u23f3"
_EMOJI_RUN = re.compile(rf"(?:[ \xa0]?[{_EMOJI}\ufe0f][\ufe0f\u200d\U000e0020-\U000e007f]*+)++")
_EMOJI_AFTER_STOP = re.compile(rf"[.!?]{_EMOJI_RUN.pattern}")
_FULL_WIDTH_STOP = re.compile(r"[。！？](?=\s*+[\dA-Za-z])")
_LAST_WORD = re.compile(r"(?<!\S)[(\[]?([^\W\d_]{1,6})\.$")
_NUMBER = re.compile(r"\s++[(§]?\s?\d")
_REST_OF_STATUTE = re.compile(r"\s(?!See\b)(?:[A-Z&][\w.']*+\s){0,4}§")  # as in "Tex. Fam. Code Ann. § 6"
_SHORT_FORM = re.compile(r"\s++[A-Z][a-z]{0,4}\.")
# One Arabic letter is a title or an initial, as د. is "Dr.". After a number it is a unit or an era.
_ARABIC_INITIAL = re.compile(r"(?<![\w\u064b-\u0652])(?<!\d\s)(?:و?[أد]|[ء-ي])\.$")

# German writes an ordinal with a full stop, and the noun after it with a capital: "im 19. Jahrhundert".
_GERMAN_ORDINAL = re.compile(r"(?<![^\s(/–-])(?:\d{1,3}|[IVX]{1,6})\.$")
_GERMAN_BEFORE_CARDINAL = re.compile(
    r"\b(?:Platz|Rang|Nummer|Nr\.|Seite|Kapitel|Artikel|Absatz|Gleis|Linie|[A-Z]"
    r"|auf|bei|um|über|unter|rund|etwa|knapp|ist|sind|war|waren|wurde|beträgt|betrug)\s++\d++\.$"
)
# The words that have a capital only because they open a sentence.
_GERMAN_OPENER = re.compile(
    r"D(?:er|ie|as|en|em|es|eren|essen)|(?:Ein|Kein|Mein|Sein|Ihr|Unser|Dies|Jen|Jed|All|Viel|Beid|Einig|Ander"
    r"|Weiter|Manch|Solch|Welch)(?:e[mnrs]?)?|Ich|Du|Er|Sie|Es|Wir|Man|Wer|Was|Wie|Wo|Warum|Wann|Niemand"
    r"|(?:Da|Dar|Hier)(?:an|auf|aus|bei|durch|für|gegen|her|in|mals|mit|nach|neben|über|um|unter|von|vor|zu)?"
    r"|A[bmn]|Auf|Aus|Beim?|Bis|Durch|Für|Gegen|I[mn]|Laut|Mit|Nach|Neben|Ohne|Seit|Trotz|Über|Um|Unter|Vo[mnr]"
    r"|Während|Wegen|Zu[mr]?|Zwischen|Aber|Als|Also|Auch|Dass|Denn|Doch|Nachdem|Ob|Obwohl|Oder|Und|Weil|Wenn"
    r"|Allerdings|Anschließend|Außerdem|Bereits|Dann|Dennoch|Deshalb|Dort|Erst|Gestern|Heute|Insgesamt"
    r"|Inzwischen|Jedoch|Jetzt|Leider|Nicht|Noch|Nun|Nur|Schon|Seitdem|So|Später|Trotzdem|Zudem|Zuvor"
)

_UNIT = 20  # words in a unit of unpunctuated text
_LONGEST_UNMARKED = 40  # words without punctuation that are still taken for one sentence
_LONGEST_WITH_STOP = 80
_LONGEST_WITH_COMMAS = 250
_STOPS = ".!?。！？।"
_COMMAS = ",;:，；：、،"
_CONNECTIVES = frozenset({"and", "but", "so", "then", "because", "now", "okay"})


def is_tokenised(text: str) -> bool:
    """Whether spaces stand before punctuation, as in "the u.s. team won ."."""
    loose = len(_LOOSE_MARK.findall(text))
    if not loose:
        return False
    return loose > 5 * (len(_ATTACHED_MARK.findall(text)) + text.count("।") + text.count("。"))


def tokenised_ends(paragraph: str) -> Iterator[int]:
    """A tokeniser leaves abbreviations whole, so every full stop that stands alone ends a sentence."""
    quotes = start = 0
    for stop in _TOKENISED_END.finditer(paragraph):
        quotes += paragraph.count('"', start, stop.end())
        start = stop.end()
        yield start + 2 if quotes % 2 and paragraph.startswith(' "', start) else start


def prose_ends(paragraph: str, language: str, *, cased: bool) -> Iterator[int]:
    """The ends in ordinary text, each after its closing quotation marks and footnotes.

    Args:
        paragraph: The text, whose line breaks count as spaces.
        language: A code such as "de", which selects the abbreviations.
        cased: Whether the document has capitals, so that no sentence starts with a lower-case word.
    """
    # The library keeps a quotation whole, however long, and misplaces footnotes and emoji, and cuts formulas
    # and rows of dots. So it is shown a text of the same length that has none of these.
    notes = {note.start() + 1: note.end() for note in _FOOTNOTES.finditer(paragraph)}
    plain = _FOOTNOTES.sub(_stop_alone, paragraph) if notes else paragraph
    if "$" in plain or "\\" in plain:
        for formula in FORMULA.finditer(plain):
            if (inside := formula[0].rstrip("$\\)] \n")).endswith("."):  # the sentence's own stop
                notes[formula.start() + len(inside)] = formula.end()
        plain = FORMULA.sub(_without_inner_stops, plain)
    if ". . . . ." in plain or "....." in plain:
        plain = _DOT_LEADER.sub(lambda dots: " " * len(dots[0]), plain)
    if not plain.isascii():
        plain = _EMOJI_AFTER_STOP.sub(_stop_alone, plain)
    plain = _QUOTES.sub(" ", plain)
    if "(" in plain:
        yield from (aside.end() for aside in _SENTENCE_IN_PARENTHESES.finditer(plain))
        plain = _UNCLOSED.sub(" ", plain)  # or it would swallow every sentence up to the next ")"
    if language == "hi" and "।" in plain:  # where the danda ends sentences, a full stop only abbreviates
        plain = plain.replace(".", " ")
    for end in _library_ends(plain, language):
        closing = _CLOSING_QUOTES.match(paragraph, end)
        after = notes.get(end) or (closing.end() if closing else end)
        following = _WORD.search(paragraph, after)
        if cased and following and following[0].islower():
            continue
        if language == "de" and after == end and _is_german_ordinal(paragraph, end):
            continue
        if after > end or not _is_abbreviation(paragraph, end, language):
            yield after
    if not paragraph.isascii():  # the library takes 。 before a digit for a decimal point
        yield from (stop.end() for stop in _FULL_WIDTH_STOP.finditer(paragraph))


def _stop_alone(match: re.Match[str]) -> str:
    """The stop, with spaces in place of what follows it, so that every character keeps its position."""
    return match[0][0].ljust(len(match[0]))


def _without_inner_stops(formula: re.Match[str]) -> str:
    """A stand-in of the formula's length. It has a stop only where the formula's last sign is a full stop."""
    inside = formula[0].rstrip("$\\)] \n")
    if inside.endswith("."):
        return ("x" * (len(inside) - 1) + ".").ljust(len(formula[0]))
    return re.sub(r"[.!?()]", "x", formula[0])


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


def _is_german_ordinal(paragraph: str, end: int) -> bool:
    """Whether the full stop before `end` belongs to a number that is followed by its noun."""
    if not _GERMAN_ORDINAL.search(paragraph, max(end - 7, 0), end):
        return False
    following = _WORD.search(paragraph, end)
    if not following or _GERMAN_OPENER.fullmatch(following[0]):
        return False
    return not _GERMAN_BEFORE_CARDINAL.search(paragraph, max(end - 20, 0), end)


def _is_abbreviation(paragraph: str, end: int, language: str) -> bool:
    """Whether the full stop before `end` is one that sentencex wrongly takes for a sentence's end."""
    if paragraph[end - 2 : end - 1] >= "ء" and _ARABIC_INITIAL.search(paragraph, max(end - 3, 0), end):
        return True
    last = _LAST_WORD.search(paragraph, max(end - 8, 0), end)
    if not last:
        return False
    word, before_number = last[1], _NUMBER.match(paragraph, end) is not None
    if not (before_number or word.istitle() or len(word) == 1):
        return False
    start = max(last.start() - 40, 0)
    context = paragraph[start : end + 40]
    if language != "en":  # English rules know initials, titles such as "Dr.", and labels such as "art. 4"
        return len(word) <= 4 and end - start not in _library_ends(_QUOTES.sub(" ", context), "en")
    # In a citation, a short word stands beside other abbreviations, or before a number.
    follows_stop = paragraph.endswith(". ", 0, last.start())
    if follows_stop and _REST_OF_STATUTE.match(paragraph, end):
        return True
    if before_number or follows_stop or _SHORT_FORM.match(paragraph, end):
        is_known = word.lower() in _abbreviations()
        return is_known and all(stop != end - start for _, stop in _punkt().span_tokenize(context))
    return False


@functools.cache
def _punkt() -> Any:
    """A Punkt model that has learned thousands of abbreviations from legal and technical English."""
    import nupunkt

    return nupunkt.load("default")


@functools.cache
def _abbreviations() -> frozenset[str]:
    return frozenset(_punkt().abbreviations)


def cut(paragraph: str, ends: Iterable[int]) -> list[str]:
    """The paragraph's sentences, without the white space between them.

    Stray punctuation and emoji stay with the sentence before them, and a number with its item.
    """
    if not paragraph.isascii():
        ends = [emoji.end() if (emoji := _EMOJI_RUN.match(paragraph, end)) else end for end in ends]
    spans: list[tuple[int, int]] = []
    awaits_item = False
    for start, end in pairwise([0, *sorted(ends), len(paragraph)]):
        has_word = _WORD.search(paragraph, start, end)
        if has_word and not awaits_item:
            spans.append((start if spans else 0, end))
        elif spans:
            spans[-1] = (spans[-1][0], end)
        if has_word:
            awaits_item = _ONLY_A_NUMBER.fullmatch(paragraph, start, end) is not None
    return [text for start, end in spans or [(0, len(paragraph))] if (text := paragraph[start:end].strip())]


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
    """The text whole if it has at most `longest` words, and otherwise cut at its likeliest pauses."""
    if len(text) <= 2 * longest or (text.isascii() and len(text.split()) <= longest):
        return [text]
    words = [word.span() for word in _word_pattern().finditer(text)]
    if len(words) <= longest:
        return [text]
    warn_once(
        f"Some text marks no sentence ends, so it was cut into units of about {_UNIT} words. "
        "Punctuate it, or give it as a list of sentences, for better summaries."
    )
    units, first = [], 0
    while len(words) - first > 1.5 * _UNIT:
        places = range(first + _UNIT // 2, min(first + 3 * _UNIT // 2, len(words) - _UNIT // 2) + 1)
        _, following = max((_pause(text, words, i) - abs(i - first - _UNIT), i) for i in places)
        units.append(text[words[first][0] : words[following - 1][1]])
        first = following
    return [*units, text[words[first][0] :]]


def _pause(text: str, words: list[tuple[int, int]], place: int) -> int:
    """How likely a speaker paused before this word: by how many words a unit may miss its length for it."""
    before, word = (text[start:end] for start, end in words[place - 1 : place + 1])
    gap = text[words[place - 1][1] : words[place][0]]
    if not word[0].isalnum():
        return -_UNIT
    if before[-1] in _COMMAS:
        return 2 * _UNIT
    if "\n" in gap or (word.lower() in _CONNECTIVES and before.lower() not in _CONNECTIVES):
        return _UNIT + _UNIT // 2
    return _UNIT if gap else 0  # Thai puts spaces only between clauses


@functools.cache
def _word_pattern() -> Any:
    """A word, or as many letters as make one in a script that has no spaces."""
    import regex

    ideographs, letters = r"\p{Han}\p{Hiragana}\p{Katakana}", r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    return regex.compile(
        rf"(?:[{ideographs}]\p{{M}}*){{1,2}}|(?:[{letters}]\p{{M}}*){{1,4}}|[^\s{ideographs}{letters}]+"
    )
