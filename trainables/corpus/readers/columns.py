"""Which of a record's fields holds the article, the summary, the id and the split."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from trainables.corpus.readers.records import ReadOptions
from trainables.errors import InputError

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


class Columns(NamedTuple):
    text: str
    summary: str | None
    id: str | None
    split: str | None
    references: str | None = None  # the field of alternative summaries that the user named
    group: str | None = None


class MissingFieldError(InputError):
    """No field has the name asked for, or a usual one."""


@lru_cache(maxsize=256)
def find_columns(fields: tuple[str, ...], options: ReadOptions, needs_summary: bool) -> Columns:
    present = set(map(plain_name, fields))
    pair = next((pair for pair in _PAIRS if present.issuperset(pair)), ())
    text_names, summary_names = (TEXT, pair[:1]), (SUMMARY + REFERENCE, pair[1:])
    text = require([f for f in fields if f != options.summary_field], "text", options.text_field, text_names)
    rest = [field for field in fields if field != text]
    if needs_summary:
        summary, references = find_summaries(rest, options, summary_names, listed=fields)
    else:
        summary, references = first(rest, [[plain_name(options.summary_field or "")], *summary_names]), None
    group = require(fields, "group", options.group_field, ()) if options.group_field else None
    return Columns(text, summary, find_id(fields, options), first(fields, _SPLIT), references, group)


def find_summaries(
    fields: Sequence[str], options: ReadOptions, usual: Sequence[Collection[str]], listed: Sequence[str] = ()
) -> tuple[str | None, str | None]:
    """The field of the summary, and the field of alternatives that the user named. One may be absent."""
    if not options.references_field:
        return require(fields, "summary", options.summary_field, usual, listed), None
    references = require(fields, "references", options.references_field, (), listed)
    if options.summary_field:
        return require(fields, "summary", options.summary_field, (), listed), references
    others = [field for field in fields if field != references]
    if not first(others, usual):
        return None, references
    return require(others, "summary", None, usual, listed), references


def find_id(fields: Sequence[str], options: ReadOptions) -> str | None:
    return require(fields, "id", options.id_field, ()) if options.id_field else first(fields, _ID)


def require(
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
    raise MissingFieldError(f"there is no {missing}. {advice}")


def first(fields: Sequence[str], usual: Sequence[Collection[str]]) -> str | None:
    return next(iter(_matching(fields, usual)), None)


def known_fields(fields: Sequence[str], options: ReadOptions) -> list[str]:
    """Those of `fields` that name an article or a summary; a row that has some is a header."""
    named = [name for name in (options.text_field, options.summary_field, options.references_field) if name]
    named += [name.partition(".")[0] for name in named if "." in name]  # what holds a nested field
    known = _KNOWN | set(map(plain_name, named)) if named else _KNOWN
    return [field for field in fields if field in named or (len(field) < 40 and plain_name(field) in known)]


@lru_cache(maxsize=1024)
def plain_name(field: str) -> str:
    return "".join(filter(str.isalnum, field)).casefold()


def _matching(fields: Sequence[str], usual: Sequence[Collection[str]]) -> list[str]:
    groups = ([field for field in fields if field and plain_name(field) in names] for names in usual)
    return next(filter(None, groups), [])


def _listing(fields: Sequence[str]) -> str:
    return ", ".join(repr(field[:40]) for field in fields[:40]) or "none"
