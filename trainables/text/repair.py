"""Undo what an export did to text: escaped line breaks, HTML's entities, and the ligatures of print.

Left as they are, these give ROUGE words such as "amp" and "nThe", and cut "oﬃce" in two. Each repair gives
back the characters that the author wrote, and is announced by a warning. Nothing else is touched: quotation
marks, dashes, exponents and accents stay as they are.
"""

import html
import re
import unicodedata
from html.entities import html5

from trainables.text.boundaries import FORMULA
from trainables.text.decoding import warn_once

# What shows that a text was escaped, and does not only mention \n or have a command such as \noindent.
_ESCAPED_END = re.compile(
    r"""
      [.!?。！？।] ["'”’»)]? (?:\\r)?\\n (?!["']\))     # after a sentence, but not in print("Done.\n")
    | [\w.!?:,] \ ? (?:(?:\\r)?\\n\ ?){1,9}+ [^\Wa-z]  # before a capital
    | \w \\n\\n \w                                     # between paragraphs
    | [a-z]{2},? \\n \w [^\\]{20,160}+ (?<!\ )\\n \w   # twice between words, a line's length apart
    """,
    re.VERBOSE,
)
# A line break, or else what only looks like one: an escaped backslash, C:\new or $\nu$.
_ESCAPED_BREAK = re.compile(rf"((?:\\r)?\\n)|\\\\|\b[A-Z]:\\(?!n[^a-z])[\w\\]++|{FORMULA.pattern}", re.DOTALL)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][\da-fA-F]{1,6};|[A-Za-z][A-Za-z\d]{1,30};)")
_LIGATURE = re.compile("[ﬀ-ﬆ]")


def restore_line_breaks(text: str) -> str:
    """The text with a line break for each backslash and `n`, where these stand for all its line breaks."""
    if "\\n" not in text or "\n" in text.strip() or not _ESCAPED_END.search(text):
        return text
    restored = _ESCAPED_BREAK.sub(lambda match: "\n" if match[1] else match[0], text)
    if restored != text:
        warn_once(r"Some text has \n in place of its line breaks, and each was read as a line break.")
    return restored


def decode_entities(text: str) -> str:
    """The text with a character for each entity, even one that was escaped twice. `R&D` has no entity."""
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#") or name in html5:
        warn_once("Some text has HTML entities, such as &amp;, and each was read as its character.")
        return html.unescape(f"&{name}")
    return decode_entities(entity[0][:-1]) + ";"  # "AT&amp;T;" has one, and "AT&T;" none


def expand_ligatures(text: str) -> str:
    """The text with plain letters for `ﬁ`, `ﬀ` and their like. `æ` and `œ` are spelling, and stay."""
    if text.isascii() or not _LIGATURE.search(text):
        return text
    warn_once("Some text has ligatures, such as ﬁ, and each was read as its letters.")
    return _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
