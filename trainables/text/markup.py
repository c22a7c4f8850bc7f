"""JOINED: The prose of a web page: no scripts, styles, menus or code.

Tell HTML and Markdown from plain text, and find the prose in them.
"""

import functools
import re
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

from trainables.errors import InputError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_DEPTH = 10_000
_CONTAINER = re.compile(r"<(/?)(?:div|section|article|blockquote|ul|ol|dl|table|span|font)\b", re.IGNORECASE)
_NOT_PROSE = (
    "script, style, template, noscript, svg, iframe, object, canvas, audio, video, pre, title, rt, rp, "
    "nav, aside, footer, menu, dialog, button, select, textarea, label, body > header, "
    "[hidden], [aria-hidden=true], [style*='display:none'], [style*='display: none'], "
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary], [role=search], [role=dialog]"
)
_BLOCKS = frozenset(
    {"address", "article", "blockquote", "br", "caption", "center", "dd", "details", "div", "dl", "dt"}
    | {"fieldset", "figcaption", "figure", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li"}
    | {"main", "ol", "p", "section", "summary", "table", "tr", "ul"}
)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_SPACES = re.compile(r"[ \t\r\n\f]+")
_WORD = re.compile(r"\w")


def html_prose(html: str, *, keep_lines: bool) -> str:
    """The text of the page's blocks, with a blank line after each.

    Args:
        html: A page, or a part of one.
        keep_lines: Whether a line break in the source stays one, where a browser would show a space.
    """
    from selectolax.lexbor import LexborHTMLParser

    _check_depth(html)
    page = LexborHTMLParser(html)
    blocks = _blocks(_content(page))
    if not blocks:  # an archived letter, or text that was pasted inside a code fence
        return "\n\n".join(node.text() for node in page.css("pre"))
    # A block of nothing but links is a menu, unless the page has nothing else.
    texts = [text for text, has_prose in blocks if has_prose] or [text for text, _ in blocks]
    if not keep_lines:
        texts = [_SPACES.sub(" ", text) for text in texts]
    return "\n\n".join(text.strip() for text in texts)


def _check_depth(html: str) -> None:
    """Parsing takes time in proportion to the square of the depth."""
    steps = (-1 if closing else 1 for closing in _CONTAINER.findall(html))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise InputError(f"HTML may be nested {MAX_DEPTH:,} deep, no more.")


def _content(page: "LexborHTMLParser") -> "LexborNode | None":
    """The element that the page says holds its content, or else its body."""
    for selector in ("main, [role=main]", "article"):
        found = page.css(selector)
        if len(found) == 1 and _paragraph_length(found[0]) > _paragraph_length(page) / 4:  # not a teaser
            return found[0]
    return page.body


def _paragraph_length(node: "LexborNode | LexborHTMLParser") -> int:
    return sum(len(paragraph.text()) for paragraph in node.css("p"))


def _blocks(root: "LexborNode | None") -> list[tuple[str, bool]]:
    """Each block's text, and whether any word of it lies outside a link."""
    if root is None:
        return []
    skipped = {node.mem_id for node in root.css(_NOT_PROSE)} - {root.mem_id}
    blocks: list[tuple[str, bool]] = []
    parts: list[str] = []
    has_prose = False
    # Each entry is a node and whether it lies in a link; None stands for the edge of a block.
    stack: list[tuple[LexborNode, bool] | None] = [None, (root, False)]
    while stack:
        entry = stack.pop()
        if entry is None:
            if (text := "".join(parts)).strip():
                blocks.append((text, has_prose))
            parts, has_prose = [], False
            continue
        node, in_link = entry
        if node.is_text_node:
            parts.append(node.text())
            has_prose = has_prose or (not in_link and _WORD.search(parts[-1]) is not None)
        elif node.mem_id in skipped:
            if node.tag in ("pre", "nav", "aside", "footer"):
                stack.append(None)
        elif node.is_element_node:
            if node.tag in ("td", "th"):
                parts.append(" ")
            in_link = in_link or _is_link(node)
            children = [(child, in_link) for child in node.iter(include_text=True)]
            stack += [None, *reversed(children), None] if node.tag in _BLOCKS else reversed(children)
    return blocks


def _is_link(node: "LexborNode") -> bool:
    """A heading often links to itself, and is no menu for that."""
    if node.tag != "a" or "href" not in node.attributes:
        return False
    return node.parent is None or node.parent.tag not in _HEADINGS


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
