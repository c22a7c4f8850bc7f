"""A document as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SPLITS = ("train", "validation", "test")
MODEL_LABELLED = "model_labelled_by"  # the field that names the model which wrote a document's reference
UNREAD_BY_TEACHER = "unread_by_teacher"  # the field that counts the sentences beyond that model's window


@dataclass(frozen=True, slots=True)
class Document:
    """An article and its reference summary, each as verbatim sentences. Either may be empty.

    Attributes:
        id: What the files call it, or else its number within its split.
        sentences: The article.
        reference: The summary that it is scored against.
        fields: The record's other short fields, such as `source`.
        split: One of `SPLITS`, where the files say.
        alternatives: Further reference summaries. A score is the best over all of them.
        pages: The page of each sentence of a PDF. A prepared corpus does not keep them.
        times: The second at which each sentence of subtitles starts. Nor does it keep these.
    """

    id: str
    sentences: Sequence[str]
    reference: Sequence[str] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    split: str | None = None
    alternatives: Sequence[Sequence[str]] = ()
    pages: Sequence[int] | None = None
    times: Sequence[float] | None = None
