"""What `corpus.json` says of a prepared corpus."""

from typing import NotRequired, TypedDict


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
    """The notes that were given to `write_corpus`, such as how the files were read, stand beside these."""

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
