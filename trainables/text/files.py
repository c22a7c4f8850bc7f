"""From the bytes of a file to its sentences: which format it is in, and the one way to all the readers.

Each reader imports its library when it is first called, so a format costs nothing until it is met.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Literal, NamedTuple, TypeVar

from trainables.errors import InputError
from trainables.text.decoding import decode
from trainables.text.mail import is_mail, mail_prose
from trainables.text.pdf import pdf_lines
from trainables.text.sentences import split_lines, split_prose, split_sentences
from trainables.text.transcripts import is_subtitles, subtitle_lines
from trainables.text.word import word_prose

Format = Literal["html", "mail", "markdown", "pdf", "subtitles", "word"]
_Place = TypeVar("_Place", int, float)

MAX_FILE_BYTES = 200_000_000
MAX_TEXT_BYTES = 40_000_000  # of a format that holds nothing but text

_SUFFIXES: dict[str, Format] = {
    ".docm": "word",
    ".docx": "word",
    ".eml": "mail",
    ".htm": "html",
    ".html": "html",
    ".markdown": "markdown",
    ".md": "markdown",
    ".pdf": "pdf",
    ".srt": "subtitles",
    ".vtt": "subtitles",
    ".xhtml": "html",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # Word also keeps an encrypted .docx in this container
_OPENING = 24  # letters of a sentence, by which it is found again among the lines


class FileText(NamedTuple):
    """A file's sentences, and where each begins: its page of a PDF, from 1, or its second in subtitles."""

    sentences: list[str]
    pages: list[int] | None = None
    times: list[float] | None = None


def file_format(name: str, start: bytes) -> Format | None:
    """The format of a file that is one document. None for plain text, and for files of records.

    Args:
        name: The file's name, whose suffix decides unless the file is plainly a PDF or a Word file.
        start: Its first bytes, some kilobytes at least.
    """
    suffix = PurePath(name).suffix.lower()
    if start.startswith(b"%PDF-"):
        return "pdf"
    if suffix in (".doc", ".docx") or (start.startswith(b"PK\x03\x04") and b"word/document.xml" in start):
        return "word"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if is_mail(start):
        return "mail"
    return "subtitles" if is_subtitles(start[:200].decode(errors="ignore").replace("\0", "")) else None


def read_file(
    content: bytes, name: str, language: str | None = None, encoding: str | None = None
) -> FileText:
    """The sentences of a file that holds one document, in any format or in plain text.

    Args:
        content: The file's bytes.
        name: What to call it in messages. Its suffix helps to tell the format; nothing is read from it.
        language: A code such as "de". It is guessed when not given.
        encoding: That of a file of text. It is detected when not given.
    """
    form = file_format(name, content)
    limit = MAX_FILE_BYTES if form in ("mail", "pdf", "word") else MAX_TEXT_BYTES
    try:
        if len(content) > limit:
            raise InputError(f"A document of this kind may have {limit // 10**6} MB; this one has more.")
        return _read(content, name, form, language, encoding)
    except RecursionError:
        raise InputError(f"{name}: Its parts are nested too deeply to be read.") from None
    except InputError as error:
        raise error if str(error).startswith(name) else InputError(f"{name}: {error}") from None


def read_path(path: Path) -> FileText:
    """`read_file` for a file on disk, of which no more is read than a document may have."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return read_file(content, str(path))


def _read(
    content: bytes, name: str, form: Format | None, language: str | None, encoding: str | None
) -> FileText:
    if content.startswith(_OLD_OFFICE):
        raise InputError("This is an old or encrypted Office file. Save it as .docx, without a password.")
    if form == "pdf":
        lines = pdf_lines(content, name)
        sentences = split_lines(lines, language)
        return FileText(sentences, pages=_places(sentences, lines))
    if form == "word":
        return FileText(split_prose(word_prose(content, name), language, flowing=True))
    if form == "mail":
        return FileText(split_prose(mail_prose(content, name, encoding), language))
    text = decode(content, name, encoding)
    if form == "subtitles":
        spoken = subtitle_lines(text)
        sentences = split_lines(spoken, language)
        return FileText(sentences, times=_places(sentences, spoken))
    if form == "html":
        text = f"<html>{text}"  # a file is a page, even where it leaves out the tags that say so
    return FileText(split_sentences(text, language, form))


def _places(sentences: list[str], lines: Sequence[tuple[str, _Place]]) -> list[_Place]:
    """The place of the line in which each sentence begins, by letters, which splitting leaves alone."""
    letters = [_letters(text) for text, _ in lines]
    whole, ends = "".join(letters), list(accumulate(map(len, letters)))
    places, start = [], 0
    for sentence in map(_letters, sentences):
        found = whole.find(sentence[:_OPENING], start, start + 1000)
        places.append(lines[min(bisect_right(ends, max(found, start)), len(lines) - 1)][1])
        start = found + len(sentence) if found >= 0 else start
    return places


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
