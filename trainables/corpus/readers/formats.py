"""Tell a source's format from its content, and read it as records."""

import io
from collections.abc import Iterator
from typing import IO

from trainables.corpus.readers import arrow, json_files, names, tables, text_files, tf_examples
from trainables.corpus.readers.excel import excel_records
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.sources import Source
from trainables.corpus.readers.streams import Text
from trainables.errors import InputError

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
    if tf_examples.looks_like_examples(head):
        return tf_examples.example_records(stream, name)
    if head.startswith((arrow.PARQUET, arrow.ARROW_FILE, arrow.ARROW_STREAM)):
        return arrow.arrow_records(_seekable(stream), name, head)
    if head.startswith(b"PK\x03\x04"):
        return excel_records(_seekable(stream), name, options)
    for magic, reason in _REFUSED.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {reason}.")
    return None


def field_records(text: Text, source: Source, options: ReadOptions) -> Iterator[Record] | None:
    """The records of JSON or a table; None for text that has no fields."""
    if source.target or source.suffix == ".story":
        return None
    if json_files.looks_like_json(text.head) or source.suffix in names.JSON_SUFFIXES:
        return json_files.json_records(text, options)
    if source.suffix in names.TABLE_SUFFIXES or tables.looks_like_table(text.head, options):
        return tables.csv_records(text, options)
    return None


def fieldless_records(
    text: Text, source: Source, options: ReadOptions, *, needs_summary: bool, alone: bool
) -> Iterator[Record]:
    """Records with the fields "text" and, where there are such, "summary" and "id"."""
    if source.target:
        with source.target.open() as summaries:
            yield from text_files.parallel_records(
                text, Text(summaries, source.target.name, options.encoding)
            )
    elif source.suffix == ".story" or text_files.looks_like_story(text.head):
        yield from text_files.story_records(text)
    elif needs_summary:
        if text.head.strip():
            raise _no_summaries(text)
    elif source.suffix in (".source", ".src"):
        yield from text_files.parallel_records(text, None)
    else:
        yield from text_files.article_records(text, named=not alone)


def _no_summaries(text: Text) -> InputError:
    if names.side(text.name):
        return InputError(f"{text.name} needs its parallel file, {names.partner(text.name)}.")
    return InputError(
        f"{text.name} is not a corpus of articles with summaries; it starts {text.head.strip()[:80]!r}. "
        "If it is a table, name its columns with --text-field and --summary-field."
    )


def _seekable(stream: io.BufferedReader) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(stream.read())
