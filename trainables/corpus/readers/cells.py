"""Turn the value of a field into sentences, or into a short string."""

import ast
import datetime
import math
import re
import reprlib
import warnings
from collections.abc import Callable
from decimal import Decimal
from numbers import Number
from typing import Any

from trainables.corpus.readers.limits import check_record_size
from trainables.corpus.sentences import strip_markers
from trainables.errors import InputError

Splitter = Callable[[str, str | None], list[str]]

# How pandas, R, spreadsheets and databases write a missing value.
_MISSING = frozenset({"nan", "NaN", "NA", "<NA>", "N/A", "n/a", "#N/A", "None", "NULL", "null", r"\N"})
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_STRING.pattern})[,\s]*+)*+\]")


class Passages(list[str]):
    """The texts of a list of objects, as of `sections.text`. Each may hold many sentences."""


def as_sentences(value: Any, split: Splitter, language: str | None, where: str) -> list[str]:
    """Text is split; a list of sentences, or of their tokens, is taken as it is."""
    if isinstance(value, str) and value.startswith("["):
        value = _printed_list(value)
    if isinstance(value, Passages):
        return [sentence for passage in value for sentence in as_sentences(passage, split, language, where)]
    if isinstance(value, list):
        return strip_markers(value if set(map(type, value)) <= {str} else _flattened(value, where))
    text = as_string(value)
    if text is None:
        raise _not_text(value, where)
    check_record_size(len(text), where)
    if len(text) < 20 and text.strip() in _MISSING:
        return []
    return split(text, language)


def as_list(value: Any) -> list[Any]:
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
