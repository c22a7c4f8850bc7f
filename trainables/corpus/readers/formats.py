"""JOINED: Formats without fields: stories, plain articles, and parallel files of an article a line.

The pointer-generator's `.bin` files: `tf.Example` messages, each after its length in eight bytes.

Only the text features are wanted, and reading those takes less than generated protobuf classes would.

Tell a source's format from its content, and read it as records.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import count, zip_longest
from typing import IO

from trainables.corpus.readers import json_files, sources, tables
from trainables.corpus.readers import tables as arrow
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.sources import DecodedText, Source, check_record_size
from trainables.corpus.readers.tables import excel_records
from trainables.errors import InputError

_HIGHLIGHT = re.compile(r"^[^\S\n]*@highlight[^\S\n]*$", re.MULTILINE)


def looks_like_story(head: str) -> bool:
    return "@highlight" in head and _HIGHLIGHT.search(head) is not None


def story_records(text: DecodedText) -> Iterator[Record]:
    article, *highlights = _HIGHLIGHT.split(text.read())
    identifier = sources.uncompressed(text.name).stem
    yield Record(text.name, {"id": identifier, "text": article, "summary": highlights})


def article_records(text: DecodedText, *, named: bool) -> Iterator[Record]:
    identifier = sources.uncompressed(text.name).stem if named else None
    yield Record(text.name, {"id": identifier, "text": text.read()})


def parallel_records(articles: DecodedText, summaries: DecodedText | None) -> Iterator[Record]:
    counts = [0, 0]  # lines up to the last that is not blank
    unequal = False
    lines: Iterable[str] = summaries or ()
    for number, (article, summary) in enumerate(zip_longest(articles, lines), 1):
        filled = [bool(line and line.strip()) for line in (article, summary)]
        counts = [number if is_filled else count for is_filled, count in zip(filled, counts, strict=True)]
        unequal |= summaries is not None and any(filled) and None in (article, summary)
        if any(filled) and not unequal:
            yield Record(f"{articles.name}, line {number}", {"text": article, "summary": summary})
    if summaries and unequal:
        raise InputError(
            "Parallel files must have the same number of lines: "
            f"{articles.name} has {counts[0]} and {summaries.name} has {counts[1]}."
        )


def looks_like_examples(head: bytes) -> bool:
    return any(head[:4]) and head[4:9] == b"\0\0\0\0\n"


def example_records(stream: IO[bytes], name: str) -> Iterator[Record]:
    for number in count(1):
        if not (prefix := stream.read(8)):
            return
        where = f"{name}, record {number}"
        size = int.from_bytes(prefix, "little")
        check_record_size(size, where)
        message = stream.read(size)
        if len(prefix) < 8 or len(message) < size:
            raise InputError(f"{where}: the file ends inside this record.")
        try:
            features = _features(message)
        except ValueError as error:
            raise InputError(f"{where}: damaged tf.Example ({error}).") from error
        yield Record(where, features)


def _features(example: bytes) -> dict[str, str | list[str]]:
    """Example.features (1) → Features.feature (1) → key (1), value (2) → bytes_list (1) → value (1)."""
    features: dict[str, str | list[str]] = {}
    for entry in _fields(_field(example, 1), 1):
        texts = [value.decode() for value in _fields(_field(_field(entry, 2), 1), 1)]
        features[_field(entry, 1).decode()] = texts[0] if len(texts) == 1 else texts
    return features


def _field(message: bytes, number: int) -> bytes:
    return b"".join(_fields(message, number))


def _fields(message: bytes, number: int) -> Iterator[bytes]:
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        size, position = _varint(message, position)
        if tag & 7 != 2 or position + size > len(message):
            raise ValueError("a field does not fit its message")
        if tag >> 3 == number:
            yield message[position : position + size]
        position += size


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number is cut short")


_REFUSED = {
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "a pickle, which can run code. Export it as JSON lines",
    (b"\xd0\xcf\x11\xe0",): "an old or encrypted Office file. Save it as .xlsx, CSV or text",
    (b"%PDF-",): "a PDF. Save its text as a .txt file",
    (b"7z\xbc\xaf", b"Rar!\x1a"): "compressed with 7z or RAR. Unpack it first",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the data with `git lfs pull`",
}


def binary_records(stream: io.BufferedReader, name: str, options: ReadOptions) -> Iterator[Record] | None:
    """The records of a binary format; None for text."""
    head = stream.peek()[:512]
    if looks_like_examples(head):
        return example_records(stream, name)
    if head.startswith((arrow.PARQUET, arrow.ARROW_FILE, arrow.ARROW_STREAM)):
        return arrow.arrow_records(_seekable(stream), name, head)
    if head.startswith(b"PK\x03\x04"):
        return excel_records(_seekable(stream), name, options)
    for magic, reason in _REFUSED.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {reason}.")
    return None


def field_records(text: DecodedText, source: Source, options: ReadOptions) -> Iterator[Record] | None:
    """The records of JSON or a table; None for text that has no fields."""
    if source.target or source.suffix == ".story":
        return None
    if json_files.looks_like_json(text.head) or source.suffix in sources.JSON_SUFFIXES:
        return json_files.json_records(text, options)
    if source.suffix in sources.TABLE_SUFFIXES or tables.looks_like_table(text.head, options):
        return tables.csv_records(text, options)
    return None


def fieldless_records(
    text: DecodedText, source: Source, options: ReadOptions, *, needs_summary: bool, alone: bool
) -> Iterator[Record]:
    """Records with the fields "text" and, where there are such, "summary" and "id"."""
    if source.target:
        with source.target.open() as summaries:
            yield from parallel_records(text, DecodedText(summaries, source.target.name, options.encoding))
    elif source.suffix == ".story" or looks_like_story(text.head):
        yield from story_records(text)
    elif needs_summary:
        if text.head.strip():
            raise _no_summaries(text)
    elif source.suffix in (".source", ".src"):
        yield from parallel_records(text, None)
    else:
        yield from article_records(text, named=not alone)


def _no_summaries(text: DecodedText) -> InputError:
    if sources.side(text.name):
        return InputError(f"{text.name} needs its parallel file, {sources.partner(text.name)}.")
    return InputError(
        f"{text.name} is not a corpus of articles with summaries; it starts {text.head.strip()[:80]!r}. "
        "If it is a table, name its columns with --text-field and --summary-field."
    )


def _seekable(stream: io.BufferedReader) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(stream.read())
