"""JSON in any layout: a value a line, pretty-printed values one after another, or one long array."""

import json
import re
import reprlib
from collections.abc import Iterator
from typing import Any

from trainables.corpus.readers import names
from trainables.corpus.readers.columns import known_fields
from trainables.corpus.readers.limits import check_record_size
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.streams import Text
from trainables.errors import InputError

_CHUNK = 1 << 16
_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\})')


def looks_like_json(head: str) -> bool:
    return _OPENING.match(head) is not None


def json_records(text: Text, options: ReadOptions) -> Iterator[Record]:
    for where, value in json_values(text, enter_arrays=True):
        yield from records_in(value, where, options)


def records_in(value: Any, where: str, options: ReadOptions) -> Iterator[Record]:
    """An object as a record, or the records that it wraps, as in {"train": [...]} or {"data": [...]}."""
    if not isinstance(value, dict):
        raise InputError(f"{where}: a record must be a JSON object, got {reprlib.repr(value)}.")
    wrapped = {key: items for key, items in value.items() if _are_records(items, options)}
    if wrapped and not known_fields([key for key in value if key not in wrapped], options):
        for key, items in wrapped.items():
            for number, item in enumerate(items, 1):
                yield Record(f"{where}, record {number} of {key!r}", item, names.split_named(key))
    elif value and all(isinstance(column, dict) and "0" in column for column in value.values()):
        for row in next(iter(value.values())):  # pandas writes {column: {row: value}} by default
            yield Record(f"{where}, row {row}", {name: column.get(row) for name, column in value.items()})
    else:
        yield Record(where, value)


def _are_records(items: Any, options: ReadOptions) -> bool:
    if not (isinstance(items, list) and items and isinstance(items[0], dict)):
        return False
    return all(isinstance(item, dict) for item in items) and bool(known_fields(list(items[0]), options))


def json_values(text: Text, *, enter_arrays: bool) -> Iterator[tuple[str, Any]]:
    """Each value with its place; with `enter_arrays`, an outer array gives its items, one at a time."""
    scanner = _Scanner(text)
    in_array = False
    while character := scanner.peek():
        if enter_arrays and character == ("]" if in_array else "["):
            in_array = not in_array
            scanner.advance(scanner.position + 1)
        else:
            yield scanner.where, scanner.value()
    if in_array:
        raise InputError(f"{scanner.where}: the file ends before its JSON array is closed.")


class _Scanner:
    """A window on the text that holds little more than the value being read."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.buffer = ""
        self.position = 0
        self.line = 1

    @property
    def where(self) -> str:
        return f"{self.text.name}, line {self.line}"

    def advance(self, position: int) -> None:
        self.line += self.buffer.count("\n", self.position, position)
        self.position = position

    def peek(self) -> str:
        """The first character of the next value, or "" at the end."""
        while True:
            if gap := _GAP.match(self.buffer, self.position):
                self.advance(gap.end())
            if self.position < len(self.buffer) or not self._extend():
                return self.buffer[self.position : self.position + 1]

    def value(self) -> Any:
        while True:
            try:
                return self._decode()
            except json.JSONDecodeError as error:
                # An error in the last few characters may be only a token that the window cuts in two.
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.buffer) - 12
                check_record_size(len(self.buffer) - self.position, self.where)
                if not (cut_short and self._extend()):
                    near = error.doc[max(error.pos - 20, 0) : error.pos + 20].strip()
                    problem = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise InputError(f"{self.where}: damaged JSON. {problem} near {near!r}.") from error
            except RecursionError:
                raise InputError(f"{self.where}: JSON may be nested several hundred deep, no more.") from None
            except ValueError as error:
                raise InputError(f"{self.where}: damaged JSON. {error}.") from error

    def _decode(self) -> Any:
        value, end = _DECODER.raw_decode(self.buffer, self.position)
        if _SURROGATE.search(self.buffer, self.position, end):  # half an emoji could not be written out again
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        self.advance(end)
        return value

    def _extend(self) -> bool:
        """Read a line, or as much again as is pending, so that a long value is parsed only a few times."""
        parts = [self.buffer[self.position :]]
        added = 0
        while added <= len(parts[0]) and (part := self.text.readline(_CHUNK)):
            parts.append(part)
            added += len(part)
        self.buffer, self.position = "".join(parts), 0
        return added > 0
