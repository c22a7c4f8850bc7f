"""Tell from a source's content whether it holds records, and in which format."""

import io
from collections.abc import Iterator
from itertools import count
from typing import IO

from trainables.corpus.readers import json_files, tables
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.sources import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    DecodedText,
    Source,
    check_record_size,
)
from trainables.errors import InputError

_PICKLE = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_REFUSED = {
    _PICKLE: "a pickle, which can run code. Export it as JSON lines",
    (b"\xd0\xcf\x11\xe0",): "an old or encrypted Office file. Save it as .docx, .xlsx, CSV or text",
    (b"%PDF-",): "a PDF, which holds one article and not a summary a line",
    (b"7z\xbc\xaf", b"Rar!\x1a"): "compressed with 7z or RAR. Unpack it first",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the data with `git lfs pull`",
}


def binary_records(stream: io.BufferedReader, name: str, options: ReadOptions) -> Iterator[Record] | None:
    """The records of a binary format; None for text."""
    head = stream.peek()[:512]
    if any(head[:4]) and head[4:9] == b"\0\0\0\0\n":
        return _example_records(stream, name)
    if head.startswith(tables.ARROW_MAGIC):
        return tables.arrow_records(_seekable(stream), name, head)
    if head.startswith(b"PK\x03\x04"):
        return tables.excel_records(_seekable(stream), name, options)
    for magic, reason in _REFUSED.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {reason}.")
    return None


def field_records(text: DecodedText, source: Source, options: ReadOptions) -> Iterator[Record] | None:
    """The records of JSON or a table; None for text that has no fields."""
    if source.target or source.suffix == ".story":
        return None
    if json_files.looks_like_json(text.head) or source.suffix in JSON_SUFFIXES:
        return json_files.json_records(text, options)
    if source.suffix in TABLE_SUFFIXES or tables.looks_like_table(text.head, options):
        return tables.csv_records(text, options)
    return None


def _seekable(stream: io.BufferedReader) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(stream.read())


def _example_records(stream: IO[bytes], name: str) -> Iterator[Record]:
    """The pointer-generator's `.bin` files: `tf.Example` messages, each after its length in eight bytes."""
    from google.protobuf.message import DecodeError

    for number in count(1):
        if not (prefix := stream.read(8)):
            return
        where = f"{name}, record {number}"
        size = int.from_bytes(prefix, "little")
        check_record_size(size, where)
        message = stream.read(size)
        if len(prefix) < 8 or len(message) < size:
            raise InputError(f"{where}: the file ends inside this record.")
        features: dict[str, str | list[str]] = {}
        try:  # Example.features (1) → Features.feature (1) → key (1), value (2) → bytes_list (1) → value (1)
            for entry in _nested(message, 1, 1):
                texts = [value.decode() for value in _nested(entry, 2, 1, 1)]
                features[b"".join(_nested(entry, 1)).decode()] = texts[0] if len(texts) == 1 else texts
        except (DecodeError, ValueError) as error:
            raise InputError(f"{where}: damaged tf.Example ({error}).") from error
        yield Record(where, features)


def _nested(message: bytes, number: int, *below: int) -> list[bytes]:
    """The values at a path of field numbers, which can be read without TensorFlow's generated classes."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    values = [
        field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number
    ]
    if not all(isinstance(value, bytes) for value in values):
        raise ValueError("a field has the wrong type")
    return [inner for value in values for inner in _nested(value, *below)] if below else values
