"""What a model gives for one document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from trainables.inference.explanation import expected_words, explanation_lines, heading_lines, passed_over
from trainables.inference.page import page
from trainables.length import count_words
from trainables.summarizers.weighing import Basis


class SummaryRecord(TypedDict):
    """A line of `summarize --json`. `Summary` describes the fields."""

    id: str
    indices: list[int]
    summary: list[str]
    route: NotRequired[str]
    unread: NotRequired[int]
    probability: NotRequired[float]
    cutoff: NotRequired[float]
    scores: NotRequired[list[float]]
    passed_over: NotRequired[dict[str, str]]  # by index
    expected_words: NotRequired[dict[str, float]]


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
        scores: What the model weighed, for each sentence that it read: the coverage model's gain, or another
            model's affinity. The lead has none.
        article: Every sentence of the document.
        unread: How many sentences at the end of the document the model did not read.
        cutoff: The least `probability` that goes to the lead. At 1, nothing does.
        budget: The most words that the summary could have.
        basis: What the scores mean.
        model: The name of the model, if it was loaded by one.
        file: Where the document was read from, if from a file.
    """

    indices: list[int]
    sentences: list[str] = field(default_factory=list)
    id: str = "0"
    route: str | None = None
    probability: float | None = None
    scores: list[float] | None = None
    article: Sequence[str] = field(default=(), repr=False, compare=False)
    unread: int = 0
    cutoff: float | None = None
    budget: int | None = field(default=None, repr=False, compare=False)
    basis: Basis = field(default=Basis(), repr=False, compare=False)
    model: str = field(default="", repr=False, compare=False)
    file: str = field(default="", repr=False, compare=False)

    @property
    def words(self) -> int:
        """The summary's length, counted between spaces."""
        return sum(map(count_words, self.sentences))

    def passed_over(self) -> dict[int, str]:
        """By index, why each sentence that scores above a pick was left out."""
        return passed_over(self)

    def expected_words(self) -> dict[str, float]:
        """The words that a coverage model most expects in the reference, and their chances."""
        return expected_words(self)

    def explain(self) -> str:
        """The document as `summarize --explain` prints it: each sentence and its score, picks starred."""
        return "\n".join([*heading_lines(self), *explanation_lines(self)])

    def html(self) -> str:
        """The same as a self-contained page, as `summarize --html` writes it. Save it as UTF-8."""
        return page(self)

    def record(self, explain: bool = False) -> SummaryRecord:
        """A line of `summarize --json`.

        Args:
            explain: Whether to add the scores, and all else that `--explain` shows of the document.
        """
        record = SummaryRecord(id=self.id, indices=self.indices, summary=self.sentences)
        if self.route is not None:
            record["route"] = self.route
        if self.unread:
            record["unread"] = self.unread
        if explain and self.probability is not None:
            record["probability"] = self.probability
        if explain and self.cutoff is not None:
            record["cutoff"] = self.cutoff
        if explain and self.scores is not None:
            record["scores"] = self.scores
            record["passed_over"] = {str(index): reason for index, reason in self.passed_over().items()}
        if explain and self.basis.stems:
            record["expected_words"] = self.expected_words()
        return record
