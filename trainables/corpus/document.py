"""A document as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, slots=True)
class Document:
    """An article and its reference summary, each as verbatim sentences. Either may be empty."""

    id: str
    sentences: Sequence[str]
    reference: Sequence[str] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # other short columns, such as `source`
    split: str | None = None  # one of SPLITS, where the files say
    alternatives: Sequence[Sequence[str]] = ()  # further reference summaries; a score is the best over all
