"""Fields inside fields, which the user names with dots: `article.text`."""

from collections.abc import Mapping
from typing import Any

from trainables.corpus.readers.cells import Passages
from trainables.corpus.readers.records import ReadOptions, Record

_ABSENT = object()


def with_nested_fields(record: Record, options: ReadOptions) -> Record:
    """The record, with each nested field that the options name as a field of its own."""
    paths = [name for name in options.named_fields if "." in name and name not in record.values]
    if not paths:
        return record
    found = {path: _follow(record.values, path.split(".")) for path in paths}
    found = {path: value for path, value in found.items() if value is not _ABSENT}
    outer = {path.partition(".")[0] for path in found} - set(options.named_fields)
    others = {name: value for name, value in record.values.items() if name not in outer}
    return record._replace(values=others | found)


def _follow(value: Any, keys: list[str]) -> Any:
    if not keys or value is None:
        return value
    if isinstance(value, Mapping):
        return _follow(value[keys[0]], keys[1:]) if keys[0] in value else _ABSENT
    if not isinstance(value, list):
        return _ABSENT
    if keys[0].isdecimal():
        return _follow(value[int(keys[0])], keys[1:]) if int(keys[0]) < len(value) else _ABSENT
    parts = [_follow(item, keys) for item in value if isinstance(item, Mapping)]
    parts = [part for part in parts if part is not _ABSENT]
    if not parts:
        return _ABSENT
    return Passages(parts) if all(isinstance(part, str) for part in parts) else parts
