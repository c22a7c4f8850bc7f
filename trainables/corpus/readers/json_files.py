"""JSON in any layout: a value a line, pretty-printed values one after another, or one long array."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from trainables.corpus.readers import names
from trainables.corpus.readers.columns import known_fields
from trainables.corpus.readers.json_values import json_values
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.streams import Text
from trainables.errors import InputError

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
