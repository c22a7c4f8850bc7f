"""A record's reference summaries: one, or several alternatives."""

from collections.abc import Mapping
from typing import Any

from trainables.corpus.readers.cells import as_list, as_sentences
from trainables.corpus.readers.columns import plain_name
from trainables.corpus.sentences import split_summary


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
        cells += as_list(value) if plain_name(summary) == "references" else [value]
    if references is not None:
        cells += as_list(values.get(references))
    summaries = (as_sentences(cell, split_summary, language, where) for cell in cells)
    first, *others = [sentences for sentences in summaries if sentences] or [[]]
    return first, tuple(others)
