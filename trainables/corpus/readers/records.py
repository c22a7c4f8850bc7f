"""From a record's fields to an article and its summaries.

Every format is read into `Record`s, whose fields have no meaning yet. This module finds the fields that hold
the article, the summary, the id and the split, by their usual names or by `ReadOptions`, and turns their
values into sentences.
"""

import ast
import datetime
import math
import re
import reprlib
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Number
from typing import Any, NamedTuple

from trainables.corpus.readers.sources import check_record_size
from trainables.errors import InputError
from trainables.text.decoding import check_encoding
from trainables.text.sentences import split_summary, strip_markers

# Names are compared in lower case, without spaces or punctuation.
TEXT = (
    *("article", "articles", "articletext", "articlebody", "document", "documents", "doc", "text", "texts"),
    *("fulltext", "maintext", "ctext", "sourcetext", "inputtext", "body", "content", "story", "src"),
    *("srctxt", "sentences", "dialogue", "transcript", "report"),
)
SUMMARY = ("summary", "summaries", "summarytext")
REFERENCE = (
    *("highlights", "highlight", "abstract", "abstracttext", "target", "targettext", "tgt", "tgttxt"),
    *("reference", "references", "referencesummary", "ref", "gold", "goldsummary", "tldr"),
)
PREDICTION = (
    *("prediction", "predictions", "pred", "predicted", "predictedsummary", "hypothesis", "hyp"),
    *("candidate", "generated", "generatedsummary", "systemsummary", "decoded", "output"),
)
_ID = (("id",), ("articleid", "documentid", "docid", "storyid", "paperid", "guid", "uuid", "uid"))
_SPLIT = (("split",), ("set", "subset", "partition"))
# These words have other meanings (`source` is often the publisher), so each counts only with its partner.
_PAIRS = (("source", "target"), ("input", "output"), ("input", "target"))
_KNOWN = frozenset(TEXT + SUMMARY + REFERENCE + PREDICTION)

# How pandas, R, spreadsheets and databases write a missing value.
_MISSING = frozenset({"nan", "NaN", "NA", "<NA>", "N/A", "n/a", "#N/A", "None", "NULL", "null", r"\N"})
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING.pattern})[,\s]*+)*+\]")
_ABSENT = object()

Splitter = Callable[[str, str | None], list[str]]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says about the files. Whatever is None is worked out from them.

    Attributes:
        text_field: The field of the article. Dots name a nested field, such as "article.text".
        summary_field: The field of the summary.
        id_field: The field of the document's id.
        language: A code such as "de", which selects the sentence splitter's abbreviations.
        encoding: The encoding of text files, such as "cp1250".
        references_field: A field whose list holds alternative summaries.
        group_field: A field whose value documents share if they must stay in one split.
    """

    text_field: str | None = None
    summary_field: str | None = None
    id_field: str | None = None
    language: str | None = None
    encoding: str | None = None
    references_field: str | None = None
    group_field: str | None = None

    def __post_init__(self) -> None:
        if self.encoding:
            check_encoding(self.encoding)
        if self.group_field == "":
            raise InputError("--group-field needs the name of a field.")

    @cached_property
    def named_fields(self) -> list[str]:
        """The names of the fields that the user gave."""
        names = (self.text_field, self.summary_field, self.id_field, self.references_field, self.group_field)
        return [name for name in names if name]


class Record(NamedTuple):
    """One row, object or message of a file, before its fields are given a meaning."""

    where: str  # the file and line, for messages
    values: Mapping[str, Any]
    split: str | None = None  # where a part of the file, such as a sheet, is named for one


class Columns(NamedTuple):
    """The name of the field that plays each role."""

    text: str
    summary: str | None
    id: str | None
    split: str | None
    references: str | None = None  # the field of alternative summaries that the user named
    group: str | None = None


class MissingFieldError(InputError):
    """No field has the name asked for, or a usual one."""

    role: str | None = None  # that no usual name was found for


@lru_cache(maxsize=256)
def find_columns(fields: tuple[str, ...], options: ReadOptions, needs_summary: bool) -> Columns:
    """The roles of a record's fields. An error lists them if a role that is needed fits none, or several."""
    present = set(map(plain_name, fields))
    pair = next((pair for pair in _PAIRS if present.issuperset(pair)), ())
    text_names, summary_names = (TEXT, pair[:1]), (SUMMARY + REFERENCE, pair[1:])
    text = require_field(
        [f for f in fields if f != options.summary_field], "text", options.text_field, text_names
    )
    rest = [field for field in fields if field != text]
    if needs_summary:
        summary, references = find_summaries(rest, options, summary_names, listed=fields)
    else:
        summary, references = (
            first_field(rest, [[plain_name(options.summary_field or "")], *summary_names]),
            None,
        )
    group = require_field(fields, "group", options.group_field, ()) if options.group_field else None
    return Columns(text, summary, find_id(fields, options), first_field(fields, _SPLIT), references, group)


def find_summaries(
    fields: Sequence[str], options: ReadOptions, usual: Sequence[Collection[str]], listed: Sequence[str] = ()
) -> tuple[str | None, str | None]:
    """The field of the summary, and the field of alternatives that the user named. One may be absent."""
    if not options.references_field:
        return require_field(fields, "summary", options.summary_field, usual, listed), None
    references = require_field(fields, "references", options.references_field, (), listed)
    if options.summary_field:
        return require_field(fields, "summary", options.summary_field, (), listed), references
    others = [field for field in fields if field != references]
    if not first_field(others, usual):
        return None, references
    return require_field(others, "summary", None, usual, listed), references


def find_id(fields: Sequence[str], options: ReadOptions) -> str | None:
    """The field of the id, if there is one."""
    return require_field(fields, "id", options.id_field, ()) if options.id_field else first_field(fields, _ID)


def require_field(
    fields: Sequence[str],
    role: str,
    named: str | None,
    usual: Sequence[Collection[str]],
    listed: Sequence[str] = (),
) -> str:
    """The field that was `named`, or else the only one in the first group of `usual` names that has any."""
    if named is not None and named in fields:
        return named
    found = _matching(fields, [[plain_name(named)]] if named else usual)
    if len(found) == 1:
        return found[0]
    advice = f"The fields are: {_listing(listed or fields)}. Name one with --{role}-field."
    if found:
        raise InputError(f"the {role} could be any of {_listing(found)}. {advice}")
    missing = f"field {named!r}" if named else f"{role} field"
    error = MissingFieldError(f"there is no {missing}. {advice}")
    error.role = None if named else role
    raise error


def first_field(fields: Sequence[str], usual: Sequence[Collection[str]]) -> str | None:
    """A field from the first group of `usual` names that has any."""
    return next(iter(_matching(fields, usual)), None)


def known_fields(fields: Sequence[str], options: ReadOptions) -> list[str]:
    """Those of `fields` that name an article or a summary; a row that has some is a header."""
    named = [name for name in (options.text_field, options.summary_field, options.references_field) if name]
    named += [name.partition(".")[0] for name in named if "." in name]  # what holds a nested field
    known = _KNOWN | set(map(plain_name, named)) if named else _KNOWN
    return [field for field in fields if field in named or (len(field) < 40 and plain_name(field) in known)]


@lru_cache(maxsize=1024)
def plain_name(field: str) -> str:
    """The name as it is compared: in lower case, without spaces or punctuation."""
    return "".join(filter(str.isalnum, field)).casefold()


def _matching(fields: Sequence[str], usual: Sequence[Collection[str]]) -> list[str]:
    groups = ([field for field in fields if field and plain_name(field) in names] for names in usual)
    return next(filter(None, groups), [])


def _listing(fields: Sequence[str]) -> str:
    return ", ".join(repr(field[:40]) for field in fields[:40]) or "none"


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
    if not all(isinstance(part, str | _Passages | None) for part in parts):
        return parts
    return _Passages(text for part in parts if part for text in ([part] if isinstance(part, str) else part))


def nested_text_field(values: Mapping[str, Any]) -> str | None:
    """The dotted name of the likeliest text inside a record's objects, such as `sections.text`."""
    found = []
    for name, value in values.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, Mapping):
            if deeper := nested_text_field(inner):
                found.append(f"{name}.{deeper}")
            found += [f"{name}.{key}" for key, text in inner.items() if isinstance(text, str)]

    def likelihood(path: str) -> tuple[bool, int]:
        keys = path.split(".")
        return plain_name(keys[-1]) in TEXT, len(str(_follow(values, keys)))

    return max(found, key=likelihood, default=None)


class _Passages(list[str]):
    """The texts of a list of objects, as of `sections.text`. Each may hold many sentences."""


def read_references(
    values: Mapping[str, Any], summary: str | None, references: str | None, language: str | None, where: str
) -> tuple[list[str], tuple[list[str], ...]]:
    """The sentences of a record's first summary, and those of each further one.

    Args:
        values: The record's fields.
        summary: The name of the summary's field. A list in it is one summary's sentences, unless the
            field is called `references` or is the next argument too.
        references: The name of the field that the user says holds alternatives.
        language: The language of the text, if known.
        where: The record's place, for messages.
    """
    if references is None and summary is not None and plain_name(summary) != "references":  # the usual case
        return as_sentences(values.get(summary), split_summary, language, where), ()
    cells: list[Any] = []
    if summary is not None and summary != references:
        value = values.get(summary)
        cells += _as_list(value) if plain_name(summary) == "references" else [value]
    if references is not None:
        cells += _as_list(values.get(references))
    summaries = (as_sentences(cell, split_summary, language, where) for cell in cells)
    first, *others = [sentences for sentences in summaries if sentences] or [[]]
    return first, tuple(others)


def as_sentences(value: Any, split: Splitter, language: str | None, where: str) -> list[str]:
    """Text is split; a list of sentences, or of their tokens, is taken as it is."""
    if isinstance(value, str) and value.startswith("["):
        value = _printed_list(value)
    if isinstance(value, _Passages):
        return [sentence for passage in value for sentence in split(passage, language)]
    if isinstance(value, list):
        return strip_markers(value if set(map(type, value)) <= {str} else _flattened(value, where))
    text = as_string(value)
    if text is None:
        raise _not_text(value, where)
    check_record_size(len(text), where)
    if len(text) < 20 and text.strip() in _MISSING:
        return []
    return split(text, language)


def _as_list(value: Any) -> list[Any]:
    """The items of a list, printed into a cell or not. Anything else is a list of one."""
    if isinstance(value, str) and value.startswith("["):
        value = _printed_list(value)
    return value if isinstance(value, list) else [value]


def as_string(value: Any) -> str | None:
    """A scalar as a spreadsheet shows it, with "" for a missing one; None for anything else."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal) and value == value.to_integral_value() and value.adjusted() < 30:
        return str(int(value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, Number | datetime.date | datetime.time) else None


def _printed_list(text: str) -> str | list[str]:
    """The list that pandas printed into a CSV cell, or else the text itself."""
    if not _PRINTED_LIST.fullmatch(text.rstrip()):
        return text
    try:
        return [_unquoted(item) for item in _STRING.findall(text)]  # one by one: NumPy prints no commas
    except (SyntaxError, ValueError):
        return text


def _unquoted(literal: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # Python warns of unknown escapes
        text: str = ast.literal_eval(literal)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes emoji in halves


def _flattened(items: list[Any], where: str) -> list[str]:
    sentences: list[str] = []
    for item in items:
        parts = [as_string(part) for part in (item if isinstance(item, list) else [item])]
        texts = [part for part in parts if part is not None]
        if len(texts) < len(parts):
            raise _not_text(item, where)
        is_section = sum(" " in text for text in texts) > len(texts) / 2
        sentences += texts if is_section else [" ".join(texts)]
    return sentences


def _not_text(value: Any, where: str) -> InputError:
    problem = f"{where}: expected text or a list of sentences, got {reprlib.repr(value)}."
    if isinstance(value, dict):
        problem += " Name a nested field with a dot, as in --text-field article.text."
    return InputError(problem)
