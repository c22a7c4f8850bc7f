"""The prose of a PDF. PDFium gives the characters in the order they were set, which follows the columns.

A PDF holds no paragraphs, only characters and their places. From those places this module finds what would
break or change a sentence: exponents, running heads, page numbers, and notes or captions in mid-paragraph.
"""

import ctypes
import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from trainables.errors import InputError
from trainables.text.boundaries import STOP
from trainables.text.decoding import warn_once

MAX_PAGES = 2000
MAX_CHARACTERS = 10_000_000

_PDFIUM = threading.Lock()  # it is not safe in two threads, even on different files
_HYPHEN = "\x02"  # PDFium's sign for a hyphen at the end of a line
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_UNREADABLE = re.compile(r"[\0\1\3-\x1f\ufffd-\uffff]")  # from a font that does not say what its glyphs are
_PAGE_NUMBER = re.compile(r"(?i)\W*+(?:page |seite )?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|von|/) ?\d++)?\W*+")
_STAMP = 100  # characters that a scanner or an archive may print on a picture of a page


@dataclass(slots=True)
class _Line:
    text: str
    page: int
    y: float  # of its baseline, in points from the foot of the page
    size: float


def pdf_lines(content: bytes, name: str) -> list[tuple[str, int]]:
    """Each line of the prose and its page, from 1. Joined, they have a blank line between paragraphs."""
    import pypdfium2 as pdfium

    pages, scanned, characters = [], [], 0
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(content)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"A PDF may have {MAX_PAGES:,} pages; this one has {len(document):,}.")
            for number in range(1, len(document) + 1):
                with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
                    if (characters := characters + text.count_chars()) > MAX_CHARACTERS:
                        raise InputError(f"A PDF may hold {MAX_CHARACTERS:,} characters; this one has more.")
                    pages.append(_lines(text, number))
                    if _is_picture(page, pages[-1]):
                        scanned.append(number)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise InputError("This PDF is encrypted. Save a copy of it without its password.") from error
        raise InputError(f"This PDF is damaged or incomplete. {error}") from error
    advice = "Recognise its text first, with an OCR program such as ocrmypdf."
    if scanned and len(scanned) >= sum(map(bool, pages)) and not any(_length(p) > _STAMP for p in pages):
        raise InputError(f"This PDF has no text to read: it is scanned, or only pictures. {advice}")
    if scanned:
        listed = ", ".join(map(str, scanned[:10])) + (", ..." if len(scanned) > 10 else "")
        warn_once(
            f"{name}: {len(scanned)} of its {len(pages)} pages ({listed}) are scanned, or only pictures, "
            f"and were not read. {advice}"
        )
    return _prose(pages) if any(pages) else []


def _lines(text: Any, page: int) -> list[_Line]:
    """PDFium's lines, but for those that it ends only because an exponent or an index left the baseline."""
    lines: list[_Line] = []
    gap, left = "\n", 0.0
    for character, x, y, size in _characters(text):
        if character.isspace():
            gap = "\n" if character in "\r\n" else gap or " "
            continue
        line = lines[-1] if lines else _Line("", page, math.inf, 0)
        is_beside = x > left and abs(y - line.y) < 0.6 * max(size, line.size)
        if gap == "\n" and not is_beside:
            lines.append(line := _Line("", page, y, size))
        elif gap == " " or (
            gap and (x - left > 0.9 * size or character.isalpha()) and y < line.y + 0.1 * size
        ):
            line.text += " "
        if size < 0.9 * line.size and y > line.y + 0.2 * line.size:
            character = character.translate(_RAISED)
        elif size > line.size and len(line.text) < 4:  # the line began with a bullet or a note's mark
            line.y, line.size = y, size
        elif len(line.text) == 1:  # or with a drop capital
            line.size = size
        line.text += "-" if character == _HYPHEN else character
        gap, left = "\n" if character == _HYPHEN else "", x
    for line in lines:  # characters beyond the basic plane come in two halves
        line.text = line.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return lines


def _characters(text: Any) -> Iterator[tuple[str, float, float, float]]:
    """Each character, where it stands, and its size."""
    from pypdfium2 import raw

    x, y, matrix, handle = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX(), text.raw
    for index in range(text.count_chars()):
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        raw.FPDFText_GetMatrix(handle, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
        yield chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF)), x.value, y.value, size


def _length(lines: list[_Line]) -> int:
    return sum(len(_UNREADABLE.sub("", line.text)) for line in lines)


def _is_picture(page: Any, lines: list[_Line]) -> bool:
    """Whether the page shows something, but has no text, or only a stamp on a large picture."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    if length := _length(lines):
        pictures = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
        half = page.get_width() * page.get_height() / 2
        return length <= _STAMP and any(
            (right - left) * (top - foot) > half for left, foot, right, top in pictures
        )
    return any(True for _ in page.get_objects())


def _prose(pages: list[list[_Line]]) -> list[tuple[str, int]]:
    sizes: Counter[float] = Counter()
    for line in (line for lines in pages for line in lines):
        line.text = _UNREADABLE.sub("", line.text).strip()
        sizes[round(line.size, 1)] += len(line.text)
    body = sizes.most_common(1)[0][0]
    drops = Counter(round(a.y - b.y) for lines in pages for a, b in pairwise(lines) if len(a.text) > 30)
    spacing = next((drop for drop, _ in drops.most_common() if 0 < drop < 3 * body), 0)  # between lines
    margins = _running_heads(pages, body, gap=max(1.7 * body, 1.3 * spacing))
    kept = [line for lines in pages for line in lines if line.text and id(line) not in margins]
    paragraphs: list[list[_Line]] = []
    unfinished: list[_Line] = []  # the last paragraph of the body, which notes or a caption may have broken
    for block in _blocks(kept, spacing):
        is_body = abs(block[0].size - body) < 0.07 * body
        widths = [len(line.text) for line in unfinished[-2:]]
        is_broken = len(widths) == 2 and widths[1] > 0.75 * widths[0] and paragraphs[-1] is not unfinished
        if is_body and unfinished and (is_broken or block[0].text[0].islower()):
            unfinished += block
        else:
            paragraphs.append(block)
            unfinished = block if is_body else unfinished if block[0].size < body else []
        if unfinished and STOP.search(unfinished[-1].text):
            unfinished = []
    return [
        (("\n" if place else "\n\n") + line.text, line.page)
        for paragraph in paragraphs
        for place, line in enumerate(paragraph)
    ]


def _running_heads(pages: list[list[_Line]], body: float, gap: float) -> set[int]:
    """The ids of the lines that stand apart at the head or foot of a page, and number it or recur there."""
    by_height = defaultdict(list)
    for lines in pages:
        for downwards in (True, False):
            ordered = sorted(lines, key=lambda line: line.y, reverse=downwards)[:5]
            apart = [i for i in range(1, len(ordered)) if abs(ordered[i].y - ordered[i - 1].y) > gap]
            for line in ordered[: apart[-1] if apart else 0]:
                by_height[round(line.y)].append((line, line is ordered[0]))
    found = set()
    for row in by_height.values():
        keys = [line.text if STOP.search(line.text) else re.sub(r"\d+", "", line.text) for line, _ in row]
        counts = Counter(
            key for key, _ in {(key, line.page) for key, (line, _) in zip(keys, row, strict=True)}
        )
        recurring = [
            counts[key] > 1 and line.size < 1.15 * body for key, (line, _) in zip(keys, row, strict=True)
        ]
        is_margin = sum(recurring) > max(len(pages) / 3, len(row) / 2)  # also where a chapter has one page
        found |= {
            id(line)
            for line, outermost in row
            if is_margin or (outermost and _PAGE_NUMBER.fullmatch(line.text))
        }
    return found


def _blocks(lines: list[_Line], spacing: float) -> Iterator[list[_Line]]:
    """Runs of lines of one size, parted by a wider gap than usual, or by a line that stops short."""
    block = lines[:1]
    for above, line in pairwise(lines):
        width = max(len(other.text) for other in [*block[-2:], line])
        is_short = len(above.text) + len(line.text.split()[0]) < 0.75 * width or width < 15
        is_apart = above.page == line.page and above.y - line.y > 1.3 * max(spacing, 1.2 * line.size)
        goes_on = line.text[0].islower() and not STOP.search(above.text)
        if abs(above.size - line.size) > 0.07 * line.size or ((is_short or is_apart) and not goes_on):
            yield block
            block = []
        block.append(line)
    if block:
        yield block
