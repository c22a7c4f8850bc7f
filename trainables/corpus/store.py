"""Open a prepared corpus: `corpus.json`, and a folder of columns for each *part*, a split of the source."""

from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np

from trainables.corpus.carving import Division, divide, find_split
from trainables.corpus.split import (
    COLUMNS,
    SINCE_FORMAT_2,
    SINCE_FORMAT_3,
    Column,
    Split,
    Unread,
)
from trainables.errors import InputError
from trainables.formats import read_description

FORMAT = 3
DESCRIPTION = "corpus.json"
UNSPLIT = "all"  # the part of the documents that the source puts in no split


class Skipped(TypedDict):
    """A document that was left out."""

    id: str
    part: NotRequired[str]
    reason: str


class Part(TypedDict):
    """The figures of one split of the source."""

    documents: int
    summaries_scored: int  # by the exhaustive oracle
    inexact_oracles: int
    over_limit: int  # documents with more than `max_sentences` sentences
    unread: NotRequired[dict[str, int]]  # the fields of `Unread`; not in format 1
    fingerprint: str  # of the text, and of the settings that it was scored with


class Description(TypedDict):
    """What `corpus.json` holds, beside the notes given to `write_corpus`, such as how the files were read."""

    format: int
    sentences: int
    max_sentences: int
    tokenizer: str
    seed: int
    limit: int | None
    group_field: NotRequired[str | None]  # since format 3
    advised: NotRequired[bool]  # whether `sentences` was chosen from the training documents; not in format 1
    parts: dict[str, Part]
    skipped: list[Skipped]


class Corpus:
    """A prepared corpus.

    Args:
        folder: Where `leadsum prepare` wrote it.

    Attributes:
        sentences: K, the length of the stored lead and oracle.
        advised: Whether K was chosen from the training documents, by `sentences="auto"`.
        max_sentences: How many sentences of each document are read.
        tokenizer: `english` or `unicode`.
        parts: The figures of each split of the source, by name. A source with no splits has the part `all`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = cast(Description, read_description(folder / DESCRIPTION, FORMAT))
        self.sentences = self.description["sentences"]
        self.advised = self.description.get("advised", False)
        self.max_sentences = self.description["max_sentences"]
        self.tokenizer = self.description["tokenizer"]
        self.parts = self.description["parts"]

    def part(self, name: str) -> Split:
        """All the documents that the source has under one name.

        Args:
            name: One of `parts`.
        """
        version = self.description["format"]
        kinds = COLUMNS | (SINCE_FORMAT_2 if version >= 2 else {}) | (SINCE_FORMAT_3 if version >= 3 else {})
        try:
            columns = {column: Column(self.folder / name, column, kind) for column, kind in kinds.items()}
        except (FileNotFoundError, ValueError) as error:
            raise InputError(f"The prepared corpus {self.folder} is damaged: {error}") from error
        for column, stored in columns.items():
            if len(stored.ends) != self.parts[name]["documents"] or stored.ends[-1] != len(stored.values):
                raise InputError(
                    f"The prepared corpus {self.folder} is damaged: {name}/{column} is cut short."
                )
        return Split(columns, np.arange(self.parts[name]["documents"]), self.parts[name]["fingerprint"])

    def split(self, name: str) -> Split:
        """A split of the source; where it lacks one, a seeded tenth of its training documents.

        Train holds no copy or near copy of a validation or test document, and validation none of a test one.

        Args:
            name: `train`, `validation` or `test`.
        """
        return find_split(name, self.parts, self.part, self.description["seed"])

    def division(self) -> Division:
        """The three splits, which of them were drawn, and how many copies were dropped from each."""
        return divide(self.parts, self.part, self.description["seed"])

    @property
    def unread(self) -> Unread:
        """How much of the whole corpus lies beyond `max_sentences`."""
        return sum((self.part(name).unread for name in self.parts), Unread())
