"""Read a corpus, or articles to summarise, as documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainables.corpus.document import Document
from trainables.corpus.readers import formats
from trainables.corpus.readers import sources as names
from trainables.corpus.readers.records import (
    Columns,
    MissingFieldError,
    ReadOptions,
    Record,
    as_sentences,
    as_string,
    find_columns,
    read_references,
    with_nested_fields,
)
from trainables.corpus.readers.sources import STANDARD_INPUT, DecodedText, Source, open_sources, split_rank
from trainables.errors import InputError
from trainables.text.decoding import forget_warnings
from trainables.text.sentences import split_sentences

_NO_OPTIONS = ReadOptions()
_FIELDLESS = Columns(text="text", summary="summary", id="id", split=None)
_SHORT_FIELD = 200  # characters
_LOOK_AHEAD = 100  # records that may lack a field before the file is taken to lack it


def read_corpus(path: str | Path, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """Articles with their summaries, from the files of train first, then validation, then test."""
    with open_sources(path) as sources:
        sources.sort(key=lambda source: split_rank(source.split))
        documents = _documents(sources, options, needs_summary=True)
        first = next(documents, None)
        if first is None:
            raise InputError(f"{path} holds no documents.")
        yield first
        yield from documents


def read_split(path: str | Path, split: str, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """The documents that the files put in `split`, if any. The others are not cut into sentences."""
    with open_sources(path) as sources:
        sources.sort(key=lambda source: split_rank(source.split))
        yield from _documents(sources, options, needs_summary=True, only=split)


def read_inputs(path: str | Path | None, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """Articles to summarise: any corpus, with or without summaries, or plain text. None or "-" is stdin."""
    if path is None or str(path) == "-":
        yield from _documents([STANDARD_INPUT], options, needs_summary=False)
        return
    with open_sources(path) as sources:
        if all(source.split for source in sources):  # else "nuclear-test.txt" would jump the queue
            sources.sort(key=lambda source: split_rank(source.split))
        yield from _documents(sources, options, needs_summary=False)


def _documents(
    sources: Sequence[Source], options: ReadOptions, needs_summary: bool, only: str | None = None
) -> Iterator[Document]:
    forget_warnings()
    seen: Counter[str | None] = Counter()
    for source in sources:
        for record, columns in _read(source, options, needs_summary, alone=len(sources) == 1):
            if only and only != (_labelled(record, columns) or record.split or source.split):
                continue
            document = _document(record, columns, source, options)
            yield document if document.id else replace(document, id=str(seen[document.split]))
            seen[document.split] += 1


def _read(
    source: Source, options: ReadOptions, needs_summary: bool, alone: bool
) -> Iterator[tuple[Record, Columns]]:
    with source.open() as stream:
        records = formats.binary_records(stream, source.name, options)
        if records is None:
            text = DecodedText(stream, source.name, options.encoding)
            if needs_summary or source.suffix not in names.MARKUP_SUFFIXES:
                records = formats.field_records(text, source, options)
        if records is not None:
            yield from _with_columns(records, options, needs_summary)
        elif options.group_field:
            raise InputError(
                f"{source.name} has no fields, so it has no group field {options.group_field!r}."
            )
        else:
            for record in formats.fieldless_records(
                text, source, options, needs_summary=needs_summary, alone=alone
            ):
                yield record, _FIELDLESS


def _with_columns(
    records: Iterator[Record], options: ReadOptions, needs_summary: bool
) -> Iterator[tuple[Record, Columns]]:
    """A field that only some records lack is empty in those; one that the whole file lacks is an error."""
    columns, missing = None, None
    waiting = []
    for outer in records:
        record = with_nested_fields(outer, options)
        waiting.append(record)
        try:
            columns = find_columns(tuple(record.values), options, needs_summary)
        except MissingFieldError as error:
            missing = missing or InputError(f"{record.where}: {error}")
        except InputError as error:
            raise InputError(f"{record.where}: {error}") from None
        if columns:
            yield from ((record, columns) for record in waiting)
            waiting.clear()
        elif len(waiting) > _LOOK_AHEAD:
            break
    if missing and not columns:
        raise missing


def _labelled(record: Record, columns: Columns) -> str | None:
    label = None if columns.split is None else record.values.get(columns.split)
    return names.split_named(label) if isinstance(label, str) else None


def _document(record: Record, columns: Columns, source: Source, options: ReadOptions) -> Document:
    (where, values, split), language = record, options.language
    identifier = None if columns.id is None else values.get(columns.id)
    reference, alternatives = read_references(values, columns.summary, columns.references, language, where)
    labelled = _labelled(record, columns)
    markup = names.MARKUP_SUFFIXES.get(source.suffix) if columns is _FIELDLESS else None
    used = columns if labelled else columns._replace(split=None)
    others = ((name, as_string(value)) for name, value in values.items() if name and name not in used)
    fields = {name: value.strip() for name, value in others if value and len(value) <= _SHORT_FIELD}
    if columns.group and options.group_field:
        if (group := as_string(values.get(columns.group))) is None:
            raise InputError(f"{where}: the group field {columns.group!r} must hold one text or number.")
        fields[options.group_field] = group.strip()
    return Document(
        id=(as_string(identifier) or "").strip(),
        sentences=as_sentences(
            values.get(columns.text), partial(split_sentences, markup=markup), language, where
        ),
        reference=reference,
        fields=fields,
        split=labelled or split or source.split,
        alternatives=alternatives,
    )
