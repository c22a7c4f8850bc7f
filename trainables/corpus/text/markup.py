"""Tell HTML and Markdown from plain text, and find the prose in them."""

import functools
import re
from typing import TYPE_CHECKING, Literal

from trainables.corpus.text.html import html_prose

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Markup = Literal["html", "markdown"]

# `<s>`, `<q>` and `<t>` are left out, because corpora mark sentences with them.
_TAGS = (
    "a|abbr|article|aside|b|blockquote|body|br|button|center|cite|code|dd|del|details|div|dl|dt|em|"
    "figcaption|figure|font|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|kbd|li|link|main|"
    "mark|meta|nav|noscript|ol|p|pre|script|section|small|span|strong|style|sub|summary|sup|svg|table|tbody|"
    "td|tfoot|th|thead|time|title|tr|u|ul"
)
_TAG = rf"(?:{_TAGS})(?:\s[^<>=]{{0,99}}=[^<>]*+|\s*+/?)>"
_PROLOGUE = r"\s*+(?:(?:<\?xml[^>]*+>|<!--.*?-->)\s*+)*+"
_PAGE = re.compile(rf"{_PROLOGUE}<(?:!doctype html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_FIRST_TAG = re.compile(rf"{_PROLOGUE}<{_TAG}", re.IGNORECASE | re.DOTALL)
# Prose that only speaks of a tag has a space before it: "close it with </p>".
_TAG_IN_USE = re.compile(
    rf"<(?<![ (`\"'“‘]<)(?:/(?:{_TAGS})>|(?:br|p)\s*+/?>(?! [a-z]++ ))|<br ?/?>\s*[\n<]|<(?:a href|img src)=",
    re.IGNORECASE,
)
_NO_TAG = re.compile(rf"<(?!/?{_TAG}|!--)", re.IGNORECASE)

_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)\s*?\n[\w-]+ ?[:=].*?\n(?:\1|\.\.\.)[ \t\r]*+(?:\n|\Z)", re.DOTALL
)
_HEADING = re.compile(r"^(?:#{2,6} |# (?![a-z\d]))\S", re.MULTILINE)  # not "# of cases" or "# 1 in sales"
_SIGNS = {  # each pattern is tried only on text that holds its key
    "# ": _HEADING,
    "```": re.compile(r"^ *+```[\w+-]*+[ \r]*+$.*?^ *+```", re.MULTILINE | re.DOTALL),
    "~~~": re.compile(r"^~~~[a-z]++\s*?$", re.MULTILINE),
    "](": re.compile(r"\]\((?:https?:|mailto:|[#/]|\.\.?/|[\w/-]++\.[a-z]{2,4}[)#])"),
    "**": re.compile(r"(?<![\w*])\*\*[^\W_][^*\n]*+(?<! )\*\*(?![\w*])"),
    "--": re.compile(r"^\|? *+:?--++:? *+\| *+:?--+", re.MULTILINE),  # under a table's header
}


def find_markup(text: str) -> Markup | None:
    """What the text is marked up in, if it shows a sign that ordinary prose does not have."""
    starts_as_html = _FIRST_TAG.match(text) is not None
    ends_as_html = text.rstrip().endswith(">")
    if _PAGE.match(text) or (starts_as_html and ends_as_html and not _is_markdown_in_tags(text)):
        return "html"
    if _FRONT_MATTER.match(text) or any(key in text and sign.search(text) for key, sign in _SIGNS.items()):
        return "markdown"
    if "<" in text and (_TAG_IN_USE.search(text) or (starts_as_html and "</" in text)):
        return "html"
    return None


def prose_of(text: str, markup: Markup) -> str:
    """The text that a reader would see, with a blank line between its blocks."""
    if markup == "markdown":
        front_matter = _FRONT_MATTER.match(text)
        body = text[front_matter.end() :] if front_matter else text
        is_document = bool(front_matter or _HEADING.search(body))
        return _prose_among_tags(_markdown_parser(indented_code=is_document).render(body))
    if _PAGE.match(text) or _FIRST_TAG.match(text):
        return html_prose(text, keep_lines=False)
    return _prose_among_tags(text)


def _is_markdown_in_tags(text: str) -> bool:
    """A README may open with a centred logo, and close with one."""
    return "\n\n## " in text and "<pre" not in text


def _prose_among_tags(text: str) -> str:
    """For text that only has some tags in it. Its lines count, and `<unk>` or `a<b` is text."""
    return html_prose(_NO_TAG.sub("&lt;", text), keep_lines=True)


@functools.cache
def _markdown_parser(*, indented_code: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    return parser if indented_code else parser.disable("code")  # plain text indents its paragraphs
