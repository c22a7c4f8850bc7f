"""The pointer-generator's `.bin` files: `tf.Example` messages, each after its length in eight bytes.

Only the text features are wanted, and reading those takes less than generated protobuf classes would.
"""

from collections.abc import Iterator
from itertools import count
from typing import IO

from trainables.corpus.readers.limits import check_record_size
from trainables.corpus.readers.records import Record
from trainables.errors import InputError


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
