"""Read a corpus, or articles to summarise, as documents.

A source holds records with fields, or stories, or an article a line, or is one document, such as a PDF.
"""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from trainables.corpus.document import MODEL_LABELLED, Document
from trainables.corpus.readers.folders import pair_folders
from trainables.corpus.readers.formats import binary_records, field_records
from trainables.corpus.readers.records import (
    TEXT,
    Columns,
    MissingFieldError,
    ReadOptions,
    Record,
    as_sentences,
    as_string,
    find_columns,
    nested_text_field,
    plain_name,
    read_references,
    with_nested_fields,
)
from trainables.corpus.readers.sources import (
    STANDARD_INPUT,
    DecodedText,
    Source,
    open_sources,
    partner,
    side,
    split_named,
    split_rank,
    uncompressed,
)
from trainables.errors import WITHOUT_SUMMARIES, InputError
from trainables.text.decoding import forget_warnings, warn_once
from trainables.text.files import MAX_FILE_BYTES, FileText, file_format, read_file
from trainables.text.sentences import split_sentences

_NO_OPTIONS = ReadOptions()
_FIELDLESS = Columns(text="text", summary="summary", id="id", split=None)
_HIGHLIGHT = re.compile(r"^[^\S\n]*@highlight[^\S\n]*$", re.MULTILINE)
_SHORT_FIELD = 200  # characters
_LOOK_AHEAD = 100  # records that may lack a field before the file is taken to lack it
_SPLIT_ADVICE = "Write train, validation or test in it, or rename it if it means something else."
_AGREEMENT = (
    "The corpus has model-labelled references. A score against those is agreement with their teacher."
)
_Row = tuple[Record, Columns]
_log = logging.getLogger("leadsum")


def read_corpus(
    path: str | Path, options: ReadOptions = _NO_OPTIONS, *, check_splits: bool = True
) -> Iterator[Document]:
    """Articles with their summaries, from the files of train first, then validation, then test.

    Args:
        path: A file, folder, glob or archive.
        options: What the user says about the files.
        check_splits: Whether to refuse, or warn of, values of the split field that name no split. Turn it
            off to look again at the files of a stored study, whose splits are settled.
    """
    documents = _corpus(path, options, None, check_splits)
    first = next(documents, None)
    if first is None:
        raise InputError(f"{path} holds no documents.")
    yield first
    yield from documents


def read_split(path: str | Path, split: str, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """The documents that the files put in one split, if any. The others are not cut into sentences.

    Args:
        path: A file, folder, glob or archive.
        split: One of `SPLITS`.
        options: What the user says about the files.
    """
    return _corpus(path, options, split, check_splits=False)


def read_documents(path: str | Path, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """Articles, each with its summary if it has one, as a teacher takes them.

    Args:
        path: A file, folder, glob or archive.
        options: What the user says about the files.
    """
    with open_sources(path) as found:
        sources = sorted(pair_folders(found, options), key=lambda source: split_rank(source.split))
        yield from _documents(sources, options, _Request(check_splits=True, wants_summary=True))


def read_inputs(path: str | Path | None, options: ReadOptions = _NO_OPTIONS) -> Iterator[Document]:
    """Articles to summarise: any corpus, with or without summaries, or files that are a document each.

    Args:
        path: A file, folder, glob or archive. None or "-" is standard input.
        options: What the user says about the files.
    """
    if path is None or str(path) == "-":
        yield from _documents([STANDARD_INPUT], options, _Request())
        return
    with open_sources(path) as found:
        sources = pair_folders(found, options)
        if summary := next((source.target for source in sources if source.id and source.target), None):
            _log.warning("Files such as %s are taken for references, and are not summarised.", summary.name)
        if all(source.split for source in sources):  # else "nuclear-test.txt" would jump the queue
            sources.sort(key=lambda source: split_rank(source.split))
        yield from _documents(sources, options, _Request())


class _Request(NamedTuple):
    """What the caller wants of every source."""

    needs_summary: bool = False
    only: str | None = None  # the one split to read
    check_splits: bool = False
    wants_summary: bool = False  # whether one that is there must be read as a corpus's is


def _corpus(
    path: str | Path, options: ReadOptions, only: str | None, check_splits: bool
) -> Iterator[Document]:
    with open_sources(path) as found:
        sources = sorted(pair_folders(found, options), key=lambda source: split_rank(source.split))
        yield from _documents(sources, options, _Request(True, only, check_splits))


def _documents(sources: Sequence[Source], options: ReadOptions, request: _Request) -> Iterator[Document]:
    """The documents of each source in turn. One that has no id gets its number within its split."""
    forget_warnings()
    seen: Counter[str | None] = Counter()
    for source in sources:
        name = source.id or (uncompressed(source.name).stem if len(sources) > 1 else "")
        for document in _read(source, name, options, request):
            if request.needs_summary and document.fields.get(MODEL_LABELLED):
                warn_once(_AGREEMENT)
            yield document if document.id else replace(document, id=str(seen[document.split]))
            seen[document.split] += 1


def _read(source: Source, name: str, options: ReadOptions, request: _Request) -> Iterator[Document]:
    """The documents of one source. `name` is its id, should it be a single one."""
    needs_summary, only, check_splits, _ = request
    with source.open() as stream:
        if source.id or (not source.target and file_format(uncompressed(source.name).name, stream.peek())):
            _refuse_group_field(source, options)
            if needs_summary and not source.id:
                raise _no_summaries(source.name)
            if only in (None, source.split):
                yield _whole_file(source, stream, name, options)
            return
        records = binary_records(stream, source.name, options)
        if records is None:
            text = DecodedText(stream, source.name, options.encoding)
            records = field_records(text, source, options)
        rows: Iterator[_Row]
        if records is None:
            _refuse_group_field(source, options)
            rows = ((record, _FIELDLESS) for record in _fieldless(text, source, name, options, needs_summary))
        else:
            rows = _with_columns(records, options, request)
        if check_splits and not source.split:
            rows = _with_splits_checked(rows, source.name)
        for record, columns in rows:
            split = split_named(_split_label(record, columns)) or record.split or source.split
            if only in (None, split):
                yield _document(record, columns, split, options)


def _whole_file(source: Source, stream: io.BufferedReader, name: str, options: ReadOptions) -> Document:
    """A file that is one article, with the summary that its partner holds."""
    text, reference = _file_text(source, stream, options), []
    if source.target:
        with source.target.open() as summary:
            reference = _file_text(source.target, summary, options).sentences
    return Document(name, text.sentences, reference, split=source.split, pages=text.pages, times=text.times)


def _file_text(source: Source, stream: io.BufferedReader, options: ReadOptions) -> FileText:
    content, name = stream.read(MAX_FILE_BYTES + 1), str(uncompressed(source.name))
    return read_file(content, name, options.language, options.encoding) if content else FileText([])


def _fieldless(
    text: DecodedText, source: Source, name: str, options: ReadOptions, needs_summary: bool
) -> Iterator[Record]:
    """Parallel files, a story or a plain article, as records with the fields of `_FIELDLESS`."""
    if source.target:
        with source.target.open() as summaries:
            yield from _parallel(text, DecodedText(summaries, source.target.name, options.encoding))
    elif source.suffix == ".story" or ("@highlight" in text.head and _HIGHLIGHT.search(text.head)):
        article, *highlights = _HIGHLIGHT.split(text.read())
        yield Record(text.name, {"id": uncompressed(text.name).stem, "text": article, "summary": highlights})
    elif needs_summary:
        if text.head.strip():
            raise _no_summaries(text.name, text.head)
    elif source.suffix in (".source", ".src"):
        yield from _parallel(text, None)
    else:
        yield Record(text.name, {"id": name, "text": text.read()})


def _parallel(articles: DecodedText, summaries: DecodedText | None) -> Iterator[Record]:
    counts = [0, 0]  # lines up to the last that is not blank
    unequal = False
    for number, (article, summary) in enumerate(zip_longest(articles, summaries or ()), 1):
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


def _no_summaries(name: str, head: str = "") -> InputError:
    if head and side(name):
        return InputError(f"{name} needs its parallel file, {partner(name)}.")
    problem = f"{name} is not a corpus of articles with summaries"
    if head:
        problem += f"; it starts {head.strip()[:80]!r}. If it is a table, name its columns with --text-field"
        problem += " and --summary-field"
    return InputError(
        f"{problem}. If each file is an article, give a folder that holds two: articles/, and summaries/ "
        f"with files of the same names. {WITHOUT_SUMMARIES}"
    )


def _refuse_group_field(source: Source, options: ReadOptions) -> None:
    if options.group_field:
        raise InputError(f"{source.name} has no fields, so it has no group field {options.group_field!r}.")


def _with_columns(records: Iterator[Record], options: ReadOptions, request: _Request) -> Iterator[_Row]:
    """A field that only some records lack is empty in those; one that the whole file lacks is an error."""
    columns, missing = None, None
    waiting = []
    for outer in records:
        record = with_nested_fields(outer, options)
        waiting.append(record)
        try:
            columns = _columns(tuple(record.values), options, request)
        except MissingFieldError as error:
            offer = f" {WITHOUT_SUMMARIES}" if error.role == "summary" else ""
            missing = missing or InputError(
                f"{record.where}: {error}{_nested_advice(record, options)}{offer}"
            )
        except InputError as error:
            raise InputError(f"{record.where}: {error}") from None
        if columns:
            yield from ((record, columns) for record in waiting)
            waiting.clear()
        elif len(waiting) > _LOOK_AHEAD:
            break
    if missing and not columns:
        raise missing


def _columns(fields: tuple[str, ...], options: ReadOptions, request: _Request) -> Columns:
    if request.wants_summary:
        with suppress(MissingFieldError):
            return find_columns(fields, options, True)
    return find_columns(fields, options, request.needs_summary)


def _nested_advice(record: Record, options: ReadOptions) -> str:
    has_text = options.text_field or any(
        plain_name(name) in TEXT and isinstance(value, str) for name, value in record.values.items()
    )
    field = None if has_text else nested_text_field(record.values)
    return f" To read each record's inner texts as one document, give --text-field {field}." if field else ""


def _with_splits_checked(rows: Iterator[_Row], name: str) -> Iterator[_Row]:
    """Pass the rows on, and name the values of the split field that are no splits.

    Numbers are refused: 0, 1 and 2 may be train, validation and test in any order, or folds, and drawing
    other splits instead would train on the user's test documents.
    """
    unknown: dict[str, set[str]] = {}
    for record, columns in rows:
        label = _split_label(record, columns)
        if columns.split and label and not (split_named(label) or record.split):
            values = unknown.setdefault(columns.split, set())
            values.add(label)
            if plain_name(columns.split) == "split" and label.removesuffix(".0").lstrip("-").isdecimal():
                values.update(filter(None, (_split_label(*row) for row in rows)))
                raise InputError(f"{_names_no_split(name, columns.split, values)}. {_SPLIT_ADVICE}")
        yield record, columns
    for field, values in unknown.items():
        warn_once(f"{_names_no_split(name, field, values)}, so those documents have none. {_SPLIT_ADVICE}")


def _names_no_split(name: str, field: str, values: set[str]) -> str:
    listed = ", ".join(repr(value[:20]) for value in sorted(values)[:10]) + ", …" * (len(values) > 10)
    return f"{name}: the field {field!r} holds {listed}, and that names no split"


def _split_label(record: Record, columns: Columns) -> str:
    return (as_string(record.values.get(columns.split)) or "").strip() if columns.split else ""


def _document(record: Record, columns: Columns, split: str | None, options: ReadOptions) -> Document:
    where, values, language = record.where, record.values, options.language
    identifier = None if columns.id is None else values.get(columns.id)
    reference, alternatives = read_references(values, columns.summary, columns.references, language, where)
    used = columns if split_named(_split_label(record, columns)) else columns._replace(split=None)
    others = ((name, as_string(value)) for name, value in values.items() if name and name not in used)
    fields = {name: value.strip() for name, value in others if value and len(value) <= _SHORT_FIELD}
    if columns.group and options.group_field:
        if (group := as_string(values.get(columns.group))) is None:
            raise InputError(f"{where}: the group field {columns.group!r} must hold one text or number.")
        fields[options.group_field] = group.strip()
    try:
        sentences = as_sentences(values.get(columns.text), split_sentences, language, where)
    except InputError as error:
        raise InputError(f"{error}{_nested_advice(record, options)}") from None
    return Document((as_string(identifier) or "").strip(), sentences, reference, fields, split, alternatives)
