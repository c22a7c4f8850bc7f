"""The prose of a web page: no scripts, styles, menus or code."""

import re
from itertools import accumulate
from typing import TYPE_CHECKING

from trainables.errors import InputError

if TYPE_CHECKING:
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
