"""What every format is read with, and what it is read into."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from trainables.corpus.decoding import check_encoding
from trainables.errors import InputError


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
