"""What a model gives for one document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from trainables.inference.explanation import explanation_lines
from trainables.inference.page import page
from trainables.length import count_words


class SummaryRecord(TypedDict):
    """A line of `summarize --json`. `Summary` describes the fields."""

    id: str
    indices: list[int]
    summary: list[str]
    route: NotRequired[str]
    unread: NotRequired[int]
    probability: NotRequired[float]
    scores: NotRequired[list[float]]


@dataclass(frozen=True)
class Summary:
    """The sentences that a model picked from a document, and why.

    Attributes:
        indices: Where the picked sentences lie in the document, from 0 and ascending. There are none if the
            document has no text, or if no sentence fits the word budget.
        sentences: The picked sentences, verbatim.
        id: The document's.
        route: Where LeadClassifySum sent the document: "lead" or "late".
        probability: Its classifier's probability that the lead will do.
        scores: The model's affinity for each sentence that it read. The lead has none.
        article: Every sentence of the document.
        unread: How many sentences at the end of the document the model did not read.
    """

    indices: list[int]
    sentences: list[str] = field(default_factory=list)
    id: str = "0"
    route: str | None = None
    probability: float | None = None
    scores: list[float] | None = None
    article: Sequence[str] = field(default=(), repr=False, compare=False)
    unread: int = 0

    @property
    def words(self) -> int:
        """The summary's length, counted between spaces."""
        return sum(map(count_words, self.sentences))

    def explain(self) -> str:
        """The document as `summarize --explain` prints it: each sentence and its score, picks starred."""
        return "\n".join(explanation_lines(self))

    def html(self) -> str:
        """The same as a self-contained page, as `summarize --html` writes it. Save it as UTF-8."""
        return page(self)

    def record(self, explain: bool = False) -> SummaryRecord:
        """A line of `summarize --json`.

        Args:
            explain: Whether to add the scores and the classifier's probability.
        """
        record = SummaryRecord(id=self.id, indices=self.indices, summary=self.sentences)
        if self.route is not None:
            record["route"] = self.route
        if self.unread:
            record["unread"] = self.unread
        if explain and self.probability is not None:
            record["probability"] = self.probability
        if explain and self.scores is not None:
            record["scores"] = self.scores
        return record
