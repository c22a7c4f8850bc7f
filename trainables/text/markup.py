"""The prose of HTML and Markdown. trafilatura finds a page's article, and Markdown is read as HTML.

Removing tags can change what a text says, as when `10<sup>6</sup>` becomes 106, so `_tree` marks that first.
"""

import functools
import re
import warnings
from typing import Any, Literal

import lxml.html

from trainables.errors import InputError
from trainables.text.boundaries import STOP

Markup = Literal["html", "markdown"]
_INLINE = "abbr|b|button|cite|code|em|font|i|ins|kbd|label|mark|small|span|strong|time|u"
_BLOCK = (
    "address|article|aside|blockquote|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|form|"
    "h1|h2|h3|h4|h5|h6|header|hr|li|main|nav|ol|p|pre|section|summary|table|tr|ul"
)
_BLOCKS = {*_BLOCK.split("|"), "head", "item", "list", "quote", "row"}  # the last five are trafilatura's
_BEFORE = dict.fromkeys(_BLOCKS, "\n\n") | {"br": "\n", "lb": "\n", "td": " ", "th": " ", "cell": " "}
_UNSEEN = ("del", "s", "strike", "rp", "rt", "rtc", "script", "select", "style", "svg", "template", "title")
_FIGURES = "0123456789+-−,"
_SCRIPTS = {"sup": ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻,"), "sub": ("_", "₀₁₂₃₄₅₆₇₈₉₊₋₋,")}
_NO_EXPONENT = re.compile(r"|st|nd|rd|th|e|er|re|ème|TM|[^\w(+−-].*")  # ordinals, and marks such as [1]
_MATHML = {"msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mfrac": "{}/{}", "mroot": "{}^(1/{})"}
_FORMULAS = "//math | //script[contains(@type, 'math/tex')] | //img[@class='latex' or @class='math']"
_TEX = "normalize-space(@alttext | @alt | self::script | .//*[contains(@encoding, 'tex')])"
_WRAPPER = "parent::*[not(self::body | text()[normalize-space()] | *[not(self::img | @aria-hidden)][2])]"
_PROSE = r"[\w)”\"][.!?。](?!\S)|\b(?:[^\W\d_]++,? ){6}"  # a sentence's end, or six words in a row
_CODE = re.compile(rf"(?s)(?!.*(?:{_PROSE})).*?(?:[={{}}]|\$ |\w\(| --?[a-z])")
_FURNITURE = re.compile(r"(?i)byline|consent|(?:photo|image|^|_).?credits?\b(?!-)|dateline|gdpr|timestamp")
_BYLINE = re.compile(r"(?s)(?:.{0,30}|By .*|.*\d.*)(?<![:,])")

# `<s>`, `<q>` and `<t>` are left out, because corpora mark sentences with them.
_TAGS = f"{_INLINE}|{_BLOCK}|a|body|br|del|head|html|img|link|math|meta|ruby|script|style|su[bp]|t[dh]|title"
_PROLOGUE = r"(?is)\s*+(?:(?:<\?xml[^>]*+>|<!--.*?-->)\s*+)*+"
_PAGE = re.compile(rf"{_PROLOGUE}<(?:!doctype html|html|head|body)[\s>]")
_FIRST_TAG = re.compile(rf"{_PROLOGUE}<(?:{_TAGS})(?:\s[^<>=]{{0,99}}=[^<>]*+|\s*+/?)>")
_TAG_IN_USE = re.compile(  # prose that only speaks of a tag has a space before it: "close it with </p>"
    rf"(?i)<(?<![ (`\"'“‘]<)(?:/(?:{_TAGS})>|(?:br|p)\s*+/?>(?! [a-z]++ ))"
    r"|<br ?/?>\s*[\n<]|<(?:a href|img src)="
)
_MAY_BE_TEXT = re.compile(
    r"(?i)<(?![!?][-\w]|/?(?:[bip]|w?br|d[dt]|div|hr|li|t[dhr])\s*+/?>|[\w:-]++\s++[\w:-]++=)/?([\w:-]*+)"
)
_MARKS_SENTENCES = re.compile(r"<s> |\A\s*+(?:<p>)?<s>(?s:.*)</s>\s*+(?:</p>\s*+)?\Z")  # and strikes nothing
_FRONT_MATTER = re.compile(r"(?s)\A\s*+(---|\+\+\+)\s*?\n[\w-]+ ?[:=].*?\n(?:\1|\.\.\.)[ \t\r]*+(?:\n|\Z)")
_SIGNS = {  # of Markdown; each pattern is tried only on text that holds its key
    "# ": re.compile(r"(?m)^(?:#{2,6} |# (?![a-z\d]))\S"),  # not "# of cases" or "# 1 in sales"
    "```": re.compile(r"(?ms)^ *+```[\w+-]*+[ \r]*+$.*?^ *+```"),
    "~~": re.compile(r"(?m)^~~~[a-z]++\s*?$|(?<![\w~])~~[\w$€£][^~\n]*+(?<! )~~(?!~)"),
    "](": re.compile(r"\]\((?:https?:|mailto:|[#/]|\.\.?/|[\w/-]++\.[a-z]{2,4}[)#])"),
    "**": re.compile(r"(?<![\w*])\*\*[^\W_][^*\n]*+(?<! )\*\*(?![\w*])"),
    "--": re.compile(r"(?m)^\|? *+:?--++:? *+\| *+:?--+"),  # under a table's header
}
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=\d)\*\*(?=\d)")


def find_markup(text: str) -> Markup | None:
    """What the text is marked up in, if it shows a sign that ordinary prose does not have."""
    starts_as_html = _FIRST_TAG.match(text) is not None
    is_readme = starts_as_html and "\n\n## " in text and "<pre" not in text  # under a centred logo
    if _PAGE.match(text) or (starts_as_html and text.rstrip().endswith(">") and not is_readme):
        return "html"
    if _FRONT_MATTER.match(text) or any(key in text and sign.search(text) for key, sign in _SIGNS.items()):
        return "markdown"
    return "html" if "<" in text and (_TAG_IN_USE.search(text) or (starts_as_html and "</" in text)) else None


def prose_of(text: str, markup: Markup) -> str:
    """The text that a reader would see, with a blank line between its blocks. Of a page, only its article."""
    if markup == "markdown":
        return fragment_prose(_markdown_parser().render(_FRONT_MATTER.sub("", text)), keep_lines=True)
    if _PAGE.match(text):
        return _text(_article(_tree(text)))
    return fragment_prose(text, keep_lines=not _FIRST_TAG.match(text))


def fragment_prose(text: str, keep_lines: bool = False) -> str:
    """All the visible text of some HTML. A tag that is never closed, as in `List<String>`, is text too."""
    markers = "qtnS" + ("s" if "<s>" not in text or _MARKS_SENTENCES.search(text) else "")
    closed = {*re.findall(r"</([\w:-]++)>", text)} - {*markers}
    text = _MAY_BE_TEXT.sub(lambda tag: tag[0] if tag[1] in closed else "&lt;" + tag[0][1:], text)
    return _text(_tree(text), keep_lines)


def _article(page: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of a proxy library, which only its downloader needs
        import trafilatura

    for node in page.xpath("//body//*[@class or @id][string-length() < 300][count(.//p) < 3]"):
        if _FURNITURE.search(f"{node.get('class', '')} {node.get('id', '')}"):
            _replace(node, "")
    options = trafilatura.settings.Extractor(output_format="python", comments=False)
    # It would take a short page's article for a failure, and give all the text as one paragraph instead.
    options.min_extracted_size = min(options.min_extracted_size, len(trafilatura.html2txt(page)) // 3)
    article = getattr(trafilatura.bare_extraction(page, options=options), "body", page)
    blocks = article.xpath("./p | ./head | ./div/p | ./div/head")
    texts = ["".join([*block.itertext(), block.tail or ""]).strip() for block in blocks]
    story = next((place for place, text in enumerate(texts) if len(text) > 80 or STOP.search(text)), 0)
    for block in blocks[: story if story < 8 else 0]:  # the kicker, byline, date and reading time
        block.tail = None
        if block.tag == "p" and _BYLINE.fullmatch("".join(block.itertext()).strip()):
            block.clear()
    return article


def _tree(html: str) -> Any:
    """The parsed HTML, with exponents and formulas in plain characters, and nothing struck or unseen."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if fits := html.count("<") <= 500_000:
        tree = lxml.html.document_fromstring(f"{html}<p>".encode(errors="replace"), parser)
    if not fits or any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise InputError("HTML may have 500,000 tags, nested 2,048 deep, no more.")
    for formula in tree.xpath(_FORMULAS):
        text = f"${tex}$" if (tex := formula.xpath(_TEX)) else _in_one_line(formula)
        while wrapper := formula.xpath(_WRAPPER):  # which may hold a picture of the same formula
            formula = wrapper[0]
        _replace(formula, text)
    code = "".join(block.text_content() for block in tree.iter("pre"))
    has_more_than_code = code and "".join(code.split()) != "".join(tree.text_content().split())
    for node in reversed(list(tree.iter())):
        style = node.get("style", "").lower().replace(" ", "")
        script = _SCRIPTS.get("sup" if "vertical-align:super" in style else node.tag)
        # A long hidden block is often the story, which a script shows.
        is_hidden = ("display:none" in style or "hidden" in node.attrib) and len(node.text_content()) < 250
        is_code = node.tag == "pre" and (node.find("code") is not None or _CODE.match(node.text or ""))
        if is_hidden or "line-through" in style or (is_code and has_more_than_code):
            _replace(node, "")
        elif script and not _NO_EXPONENT.fullmatch(text := node.text_content().strip()):
            figures = text.translate(str.maketrans(_FIGURES, script[1]))
            _replace(node, script[0] + _grouped(text) if text.strip(_FIGURES) else figures)
        elif node.tag in _INLINE.split("|") and re.search(r"[\w,.;]", node.tail or ""):
            node.tag = "plain"  # or trafilatura may cut it out of its sentence, for its name or its class
    lxml.etree.strip_elements(tree, *_UNSEEN, with_tail=False)
    lxml.etree.strip_tags(tree, "plain", "rb", "ruby")
    return tree


def _in_one_line(mathml: Any) -> str:
    parts = [_in_one_line(child) for child in mathml if not child.tag.startswith("annotation")]
    if parts and _MATHML.get(mathml.tag, "").count("{}") == len(parts):
        return _MATHML[mathml.tag].format(*map(_grouped, parts))
    text = "".join(parts) or mathml.text_content().strip()
    return f"√{_grouped(text)}" if mathml.tag == "msqrt" else text


def _grouped(text: str) -> str:
    return text if len(text) == 1 or text.isdigit() else f"({text})"


def _replace(node: Any, text: str) -> None:
    node[:], node.tag = [], node.tag if node.tag in _BEFORE else "plain"
    node.text = "".join(filter(str.isprintable, " ".join(text.split())))


def _text(tree: Any, keep_lines: bool = False) -> str:
    parts = []
    for event, node in lxml.etree.iterwalk(tree, events=("start", "end")):
        fills_cell = node.tag == "p" and _BEFORE.get((cell := node.getparent()).tag) == " " and len(cell) < 2
        if (event == "start" or node.tag in _BLOCKS) and not fills_cell:
            parts.append(_BEFORE.get(node.tag, ""))
        text = (node.text if event == "start" else node.tail) or ""
        text = text.removeprefix("\n") if node.tag == "br" and keep_lines else text
        parts.append(text if keep_lines or node.tag == "pre" else text.replace("\n", " "))
    lines = (line.strip() for line in re.sub(r"[ \t\r\f]{2,}|[\t\r\f]", " ", "".join(parts)).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


@functools.cache
def _markdown_parser() -> Any:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import code

    def product(state: Any, silent: bool) -> bool:
        if found := _PRODUCT.match(state.src, state.pos, state.posMax):  # as in 2*3*4, which is no emphasis
            state.pending += "" if silent else found[0]
            state.pos = found.end()
        return bool(found)

    def indented(state: Any, start: int, end: int, silent: bool) -> bool:  # plain text indents its prose
        if state.level >= 98:  # this rule sees every block, and past `maxNesting` markdown-it drops the rest
            raise InputError("Markdown may be nested 97 quotations or 48 lists deep, no more.")
        end = next((n for n in range(start, end) if state.isEmpty(n) or not state.is_code_block(n)), end)
        return bool(_CODE.match(state.getLines(start, end, 0, False))) and code(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("emphasis", "product", product)
    parser.block.ruler.at("code", indented)
    return parser
