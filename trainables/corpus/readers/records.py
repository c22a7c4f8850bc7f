"""What every format is read with, and what it is read into."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says about the files. Whatever is None is worked out from them."""

    text_field: str | None = None
    summary_field: str | None = None
    id_field: str | None = None
    language: str | None = None  # such as "de"; it selects the splitter's abbreviations
    encoding: str | None = None  # such as "cp1250"
    references_field: str | None = None  # a field whose list holds alternative summaries


class Record(NamedTuple):
    """One row, object or message of a file, before its fields are given a meaning."""

    where: str  # the file and line, for messages
    values: Mapping[str, Any]
    split: str | None = None  # where a part of the file, such as a sheet, is named for one
