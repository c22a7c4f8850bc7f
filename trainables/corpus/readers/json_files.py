"""JSON in any layout, a value at a time: a value a line, pretty-printed values in a row, or one long array.

Whole lines go to `json`, which is the faster. Any other layout is streamed through `ijson`.
"""

import json
import re
import reprlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from trainables.corpus.readers.records import (
    PREDICTION,
    REFERENCE,
    SUMMARY,
    ReadOptions,
    Record,
    find_id,
    first_field,
    known_fields,
    plain_name,
)
from trainables.corpus.readers.sources import (
    MAX_JSON_DEPTH,
    MAX_RECORD,
    DecodedText,
    check_record_size,
    split_named,
)
from trainables.errors import InputError

_Located = tuple[str, Any]  # a file and line, and the value that starts there

# Keys whose list holds whole documents, and keys whose list holds the parts of one.
_COLLECTIONS = (
    *("data", "dataset", "records", "rows", "items", "entries", "results", "examples", "samples", "corpus"),
    *("articles", "documents", "docs", "stories", "posts", "papers", "news"),
)
_PARTS = ("sections", "chapters", "paragraphs", "pages", "segments", "turns", "messages", "utterances")

_CHUNK = 1 << 16  # characters
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|\})')
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_WHOLE_STRINGS = re.compile(rf'(?:[^"]*+{_STRING})*+')
_STRING_OR_NAN = re.compile(rf'{_STRING}|".*|NaN|-?Infinity')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def looks_like_json(head: str) -> bool:
    """Whether the text opens with an object, or with an array of objects."""
    return _OPENING.match(head) is not None


def json_records(text: DecodedText, options: ReadOptions) -> Iterator[Record]:
    """The records of a JSON file."""
    values = json_values(text, enter_arrays=True)
    start, alone = list(islice(values, 1)), False
    if start and isinstance(start[0][1], dict) and any(_is_collection(*item) for item in start[0][1].items()):
        start += islice(values, 1)  # only then, because a pipe's next record may be long in coming
        alone = len(start) == 1
    for where, value in chain(start, values):
        yield from records_in(value, where, options, alone=alone)


def records_in(value: Any, where: str, options: ReadOptions, *, alone: bool = False) -> Iterator[Record]:
    """An object as a record, or the records that it wraps, as in {"train": [...]} or {"data": [...]}.

    Args:
        value: The object.
        where: Its place, for messages.
        options: What the user says about the file.
        alone: Whether it is the file's only value, and so more likely a whole corpus than one document.
    """
    if not isinstance(value, dict):
        raise InputError(f"{where}: a record must be a JSON object, got {reprlib.repr(value)}.")
    wrapped = {key: items for key, items in value.items() if _wraps_records(value, key, options, alone)}
    if wrapped and not known_fields([key for key in value if key not in wrapped], options):
        for key, items in wrapped.items():
            for number, item in enumerate(items, 1):
                yield Record(f"{where}, record {number} of {key!r}", item, split_named(key))
    elif value and all(isinstance(column, dict) and "0" in column for column in value.values()):
        for row in next(iter(value.values())):  # pandas writes {column: {row: value}} by default
            yield Record(f"{where}, row {row}", {name: column.get(row) for name, column in value.items()})
    else:
        yield Record(where, value)


def _wraps_records(outer: dict[str, Any], key: str, options: ReadOptions, alone: bool) -> bool:
    """Whether the list under `key` holds documents, and not the sections or turns of the one in `outer`."""
    items = outer[key]
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        return False
    fields = list(items[0])
    if not known_fields(fields, options) or (options.text_field or "").startswith(f"{key}."):
        return False
    if split_named(key) or options.text_field in fields:
        return True
    if plain_name(key) in _PARTS:
        return False
    has_summaries = first_field(fields, [SUMMARY + REFERENCE + PREDICTION]) is not None
    return has_summaries or (alone and _is_collection(key, items) and not find_id(list(outer), ReadOptions()))


def _is_collection(key: str, items: Any) -> bool:
    return plain_name(key) in _COLLECTIONS and isinstance(items, list) and dict in map(type, items[:1])


def json_values(text: DecodedText, *, enter_arrays: bool) -> Iterator[_Located]:
    """Each value with its place; with `enter_arrays`, an outer array gives its items, one at a time."""
    while line := text.readline(_CHUNK):
        if enter_arrays and line.lstrip().startswith("["):
            break
        if not line.endswith("\n"):
            line += text.readline(MAX_RECORD - len(line))
        if line.isspace():
            continue
        try:
            value = _loads(line.rstrip().removesuffix(","))
        except (ValueError, RecursionError):
            break  # the value runs on, or is damaged; the streaming parser tells which
        yield text.where, value
    if line:
        yield from _streamed_values(text, line, enter_arrays)


def _loads(source: str) -> Any:
    value = json.loads(source)
    if _SURROGATE.search(source):  # half an emoji could not be written out again
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _streamed_values(text: DecodedText, start: str, enter_arrays: bool) -> Iterator[_Located]:
    import ijson

    in_array, depth, size = False, 0, 0
    where, builder = text.where, ijson.ObjectBuilder()
    for characters, events in _events(text, start):
        size = size + characters if depth else 0
        check_record_size(size, where)
        for event, value in events:
            if not depth:
                if enter_arrays and event == ("end_array" if in_array else "start_array"):
                    in_array = not in_array
                    continue
                where, builder, size = text.where, ijson.ObjectBuilder(), 0
            builder.event(event, value)
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > MAX_JSON_DEPTH:
                    raise InputError(f"{where}: JSON may be nested {MAX_JSON_DEPTH} deep, no more.")
            elif event in ("end_map", "end_array"):
                depth -= 1
            if not depth:
                yield where, builder.value


def _events(text: DecodedText, start: str) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """The length of each piece of the text, and what the parser makes of it."""
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    for piece in _without_last_commas(_pieces(text, start)):
        try:
            parser.send(_standard(piece).encode())
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            yield len(piece), events  # the records before the damage
            raise InputError(f"{text.where}: damaged JSON. {_describe(error)}.") from error
        yield len(piece), events
        events.clear()
    try:
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        problem = "the file ends before its JSON array is closed"
        if not start.lstrip().startswith("["):
            problem = "damaged JSON. The file ends inside a value"
        raise InputError(f"{text.where}: {problem}.") from error
    yield 0, events


def _pieces(text: DecodedText, start: str) -> Iterator[str]:
    """Lines, or parts of a long one, that are never cut inside a string."""
    pending = start
    while pending:
        cut = len(pending)
        if not pending.endswith("\n") and (strings := _WHOLE_STRINGS.match(pending)):
            cut = strings.end()
        if cut:
            yield pending[:cut]
        rest = pending[cut:]
        check_record_size(len(rest), text.where)
        more = text.readline(max(_CHUNK, len(rest)))  # doubling, so that a long string is scanned few times
        if rest and not more:
            yield rest
            return
        pending = rest + more


def _without_last_commas(pieces: Iterator[str]) -> Iterator[str]:
    """An array that was written a record at a time often has a comma after its last."""
    comma = ""
    for piece in filter(None, map(str.rstrip, pieces)):
        body = piece.removesuffix(",")
        yield body + "\n" if body.lstrip().startswith("]") else comma + body + "\n"
        comma = piece[len(body) :]
    yield comma + "\n"


def _standard(piece: str) -> str:
    """Without what Python writes and the standard lacks: NaN for a missing value, and half an emoji."""
    if "NaN" in piece or "Infinity" in piece or _SURROGATE.search(piece):
        return _STRING_OR_NAN.sub(_standard_token, piece)
    return piece


def _standard_token(match: re.Match[str]) -> str:
    token = match[0]
    if not token.startswith('"'):
        return "null"
    return json.dumps(_loads(token), ensure_ascii=False) if _SURROGATE.search(token) else token


def _describe(error: Exception) -> str:
    """The parser's message has the problem on its first line, and the text around it on the second."""
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    problem, _, context = message.partition("\n")
    problem = problem.removeprefix("lexical error: ").removeprefix("parse error: ").rstrip(".")
    near = context.partition("\n")[0].strip()
    return problem[:1].upper() + problem[1:] + (f" near {near!r}" if near else "")
