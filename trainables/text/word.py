"""The prose of a Word file, as it reads with its tracked changes accepted. mammoth turns it into HTML.

Tables, text boxes, footnotes and endnotes are read. Comments, page headers and page footers are not.
"""

import io
import re
import zipfile

from trainables.errors import InputError
from trainables.text.decoding import warn_once
from trainables.text.markup import fragment_prose

MAX_XML_BYTES = 50_000_000  # unpacked; pictures are never unpacked, and do not count
MAX_TAGS = 1_000_000  # each takes up to a kilobyte of memory

_RENAMED = {  # mammoth would leave out the text of fields, and show hidden or doubly struck words
    rb"(</?w:)(?:fldSimple|dir|bdo|ruby|rubyBase)\b": rb"\1smartTag",
    rb"(</?w:)(?:cr|ptab)\b": rb"\1br",
    rb'<w:(?:d?strike|vanish) w:val="(?:0|false|off)" ?/>': b"",
    rb"(</?w:)(?:dstrike|vanish)\b": rb"\1strike",
}
_EQUATION = re.compile(rb"(?s)<m:oMath(Para)?[\s>].*?(?:</m:oMath(?(1)Para)>|\Z)")
_EQUATION_PART = re.compile(
    rb'<m:t(?: [^>]*+)?>([^<]*+)|<m:chr m:val="([^"]*+)|<(/?)m:(sup|sub|num|den|rad|d)>'
)
_OPENINGS = {b"sup": b"^(", b"sub": b"_(", b"num": b"(", b"den": b"/(", b"rad": "√(".encode(), b"d": b"("}
_LINK_FROM_NOTE = re.compile(r'<a href="#(?:foot|end)note-ref-[^"]*+">↑</a>')
_UNKNOWN_WITH_TEXT = re.compile(r"ignored: (w:altChunk|w:subDoc)|w:sym element")


def word_prose(content: bytes, name: str) -> str:
    """The text of a .docx file, with a blank line after each paragraph and each row of a table."""
    import mammoth

    try:
        result = mammoth.convert_to_html(
            _text_parts(content),
            style_map="strike => del",
            include_embedded_style_map=False,  # it could hide text
            convert_image=lambda image: [],
        )
    except (InputError, RecursionError):
        raise
    except Exception as error:  # mammoth has no errors of its own, and passes on those of zipfile and expat
        raise InputError(f"This is not a Word file that can be read ({error}).") from error
    if any(_UNKNOWN_WITH_TEXT.search(message.message) for message in result.messages):
        warn_once(f"{name} has symbols or embedded documents that cannot be read, and these were left out.")
    return fragment_prose(_LINK_FROM_NOTE.sub("", result.value))


def _text_parts(content: bytes) -> io.BytesIO:
    """A copy of the archive with only its XML, within the limits, and in elements that mammoth knows."""
    copy, size, tags = io.BytesIO(), 0, 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(copy, "w") as parts:
        for entry in archive.infolist():
            if not entry.filename.endswith((".xml", ".rels")):
                continue
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack at once
                raise InputError("It is compressed in a way that Word does not use.")
            with archive.open(entry) as part:
                xml = part.read(MAX_XML_BYTES - size + 1)
            size, tags = size + len(xml), tags + xml.count(b"<") + xml.count(b"=")
            if size > MAX_XML_BYTES or tags > MAX_TAGS:
                raise InputError(
                    f"A Word file may unpack to {MAX_XML_BYTES // 10**6} MB of XML "
                    f"with {MAX_TAGS:,} tags and attributes, no more."
                )
            if b"<!DOCTYPE" in xml.replace(b"\0", b""):
                raise InputError("It declares XML entities, which Word never does.")
            for unknown, known in _RENAMED.items():
                xml = re.sub(unknown, known, xml)
            parts.writestr(entry.filename, _EQUATION.sub(_in_one_line, xml))
    return copy


def _in_one_line(equation: re.Match[bytes]) -> bytes:
    """A run of text such as "x^(2)", where mammoth would leave a gap."""
    parts = _EQUATION_PART.findall(equation[0])
    text = b"".join(
        (b")" if ends else _OPENINGS[tag]) if tag else text or sign for text, sign, ends, tag in parts
    )
    return b'<w:r><w:t xml:space="preserve">' + text + b"</w:t></w:r>"
