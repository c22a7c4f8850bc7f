"""What a model gives for one document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trainables.inference.explanation import explanation_lines
from trainables.inference.page import page
from trainables.length import count_words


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

    def record(self, explain: bool = False) -> dict[str, Any]:
        """A line of `summarize --json`.

        Args:
            explain: Whether to add the scores and the classifier's probability.
        """
        optional: dict[str, Any] = {"route": self.route, "unread": self.unread or None}
        if explain:
            optional |= {"probability": self.probability, "scores": self.scores}
        record = {"id": self.id, "indices": self.indices, "summary": self.sentences}
        return record | {name: value for name, value in optional.items() if value is not None}
