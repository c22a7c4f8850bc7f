"""Read a system's output, or the references to score it against."""

import json
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from trainables.corpus.readers import formats, json_files
from trainables.corpus.readers.records import (
    PREDICTION,
    REFERENCE,
    SUMMARY,
    ReadOptions,
    Record,
    as_sentences,
    as_string,
    find_id,
    find_summaries,
    first_field,
    plain_name,
    read_references,
    require_field,
    with_nested_fields,
)
from trainables.corpus.readers.sources import JSON_SUFFIXES, STANDARD_INPUT, DecodedText, Source
from trainables.errors import InputError
from trainables.text.decoding import forget_warnings
from trainables.text.sentences import split_summary

Role = Literal["prediction", "reference"]

_NO_OPTIONS = ReadOptions()
_PREFERENCE: dict[str, tuple[tuple[str, ...], ...]] = {
    "prediction": (PREDICTION, SUMMARY, REFERENCE),
    "reference": (REFERENCE, SUMMARY, PREDICTION),
}


@dataclass(frozen=True, slots=True)
class SummaryText:
    """A summary, as a file gives it.

    Attributes:
        id: The id of its document, if the file has ids.
        sentences: Its sentences.
        indices: The positions of those sentences in the article, if the file has them.
        alternatives: The sentences of each further reference summary of the same document.
    """

    id: str | None
    sentences: list[str]
    indices: list[int] | None
    alternatives: Sequence[Sequence[str]] = ()


def read_summaries(path: str | Path, options: ReadOptions = _NO_OPTIONS, *, role: Role) -> list[SummaryText]:
    """One summary for each line or record of the file, in order.

    Args:
        path: The file, or "-" for standard input.
        options: What the user says about the file.
        role: Which field to prefer in a file that holds both predictions and references.
    """
    forget_warnings()
    file = Path(path)
    source = STANDARD_INPUT if str(path) == "-" else Source(str(path), lambda: file.open("rb", buffering=0))
    return [
        _from_record(with_nested_fields(item, options), options, role)
        if isinstance(item, Record)
        else SummaryText(None, as_sentences(item, split_summary, options.language, source.name), None)
        for item in _items(source, options)
    ]


def _items(source: Source, options: ReadOptions) -> Iterator[Any]:
    """A record, or a bare summary, for each."""
    with source.open() as stream:
        records = formats.binary_records(stream, source.name, options)
        if records is not None:
            yield from records
            return
        text = DecodedText(stream, source.name, options.encoding)
        if source.suffix in JSON_SUFFIXES or json_files.looks_like_json(text.head):
            is_array = source.suffix == ".json" and not _is_json_lines(text.head.splitlines(), at_least=2)
            is_array |= text.head.lstrip().startswith("[") and json_files.looks_like_json(text.head)
            for where, value in json_files.json_values(text, enter_arrays=is_array):
                yield from (
                    json_files.records_in(value, where, options) if isinstance(value, dict) else [value]
                )
        else:
            yield from formats.field_records(text, source, options) or _lines(text)


def _lines(text: DecodedText) -> list[Any]:
    lines = list(text)
    if _is_json_lines(lines, at_least=1):
        return [json.loads(line) if line.strip() else "" for line in lines]
    return lines


def _is_json_lines(lines: list[str], at_least: int) -> bool:
    """Whether every line is a string or a list; one that merely opens with a quotation is neither."""
    filled = [line for line in lines if line.strip()]
    try:
        return len(filled) >= at_least and all(isinstance(json.loads(line), str | list) for line in filled)
    except (ValueError, RecursionError):
        return False


@lru_cache(maxsize=256)
def _find_fields(fields: tuple[str, ...], options: ReadOptions, role: Role) -> tuple[str | None, ...]:
    """The fields of the summary, of its alternatives and of its id."""
    id_field = find_id(fields, options if options.id_field in fields else _NO_OPTIONS)
    if role == "reference":
        usual = _PREFERENCE[role]
        if options.references_field and first_field(fields, [PREDICTION]):
            usual = (REFERENCE, SUMMARY)
        elif options.references_field and "indices" in fields:  # `summary` is then what a model picked
            usual = (REFERENCE,)
        return *find_summaries(fields, options, usual), id_field
    named = options.summary_field
    if named and not first_field(fields, [[plain_name(named)]]):
        named = None  # the option then names the field of the references
    return require_field(fields, "summary", named, _PREFERENCE[role]), None, id_field


def _from_record(record: Record, options: ReadOptions, role: Role) -> SummaryText:
    try:
        field, references, id_field = _find_fields(tuple(record.values), options, role)
    except InputError as error:
        raise InputError(f"{record.where}: {error}") from None
    identifier = as_string(record.values[id_field]) if id_field else None
    sentences, others = read_references(record.values, field, references, options.language, record.where)
    return SummaryText((identifier or "").strip() or None, sentences, _indices(record), others)


def _indices(record: Record) -> list[int] | None:
    indices = record.values.get("indices")
    if not isinstance(indices, list):
        return None
    digits = [as_string(index) or "" for index in indices]
    if not all(index.isdecimal() and len(index) < 10 for index in digits):
        raise InputError(
            f"{record.where}: indices must be whole numbers from 0, got {reprlib.repr(indices)}."
        )
    return [int(index) for index in digits]
