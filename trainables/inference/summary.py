"""What a model gives for one document, and the explanation of why it picked those sentences.

An explanation has three forms, which say the same: lines for a terminal, a JSON record, and a page that runs
no script and fetches nothing.
"""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from trainables.errors import InputError
from trainables.length import count_words, wording
from trainables.summarizers.weighing import Basis

_IDEOGRAPH = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff60]"
_WRAP_BETWEEN_IDEOGRAPHS = re.compile(rf"(?<={_IDEOGRAPH})\r?\n(?={_IDEOGRAPH})")  # stands for no space
_CONTROL = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]")
_SCORE_WIDTH = 7
_EXPECTED = "Words that it expects in the reference:"


class SummaryRecord(TypedDict):
    """A line of `summarize --json`. `Summary` describes the fields."""

    id: str
    indices: list[int]
    summary: list[str]
    pages: NotRequired[list[int]]
    times: NotRequired[list[float]]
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
        article_pages: For a PDF, the page of every sentence. `pages` has those of the picks.
        article_times: For subtitles, the time of every sentence. `times` has those of the picks.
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
    article_pages: Sequence[int] | None = field(default=None, repr=False, compare=False)
    article_times: Sequence[float] | None = field(default=None, repr=False, compare=False)

    @property
    def pages(self) -> list[int] | None:
        """For a PDF, the page on which each picked sentence begins, counted from 1."""
        return None if self.article_pages is None else [self.article_pages[i] for i in self.indices]

    @property
    def times(self) -> list[float] | None:
        """For subtitles, the second at which the cue starts in which each picked sentence begins."""
        return None if self.article_times is None else [self.article_times[i] for i in self.indices]

    @property
    def words(self) -> int:
        """The summary's length, counted between spaces."""
        return sum(map(count_words, self.sentences))

    def passed_over(self) -> dict[int, str]:
        """By index, why each sentence that scores above a pick was left out."""
        scores, article, budget = self.scores or [], self.article, self.budget
        picks = [(scores[i], count_words(article[i])) for i in self.indices if i < len(scores)]
        picked, words, reasons = set(self.indices), self.words, {}
        copies = {wording(article[index]): index for index in self.indices}
        for index, (sentence, score) in enumerate(zip(article, scores, strict=False)):
            below = [cost for other, cost in picks if other < score]
            if index in picked or not below:
                continue
            if (text := wording(sentence)) in copies:
                reasons[index] = f"it repeats sentence {copies[text]}"
            elif budget is not None and words - max(below) + count_words(sentence) > budget:
                reasons[index] = f"it would break the cap of {budget:,} words, even in place of a lower pick"
            elif not sentence.strip() or (self.basis.stems and not _stems(sentence, self.basis.tokenizer)):
                reasons[index] = "the model finds no word in it"
            else:
                reasons[index] = self.basis.rule
        return reasons

    def expected_words(self) -> dict[str, float]:
        """The words that a coverage model most expects in the reference, and their chances.

        The model predicts stems. Each is shown as the first word of the document that has it.
        """
        basis = self.basis
        words = _stems(" ".join(self.article), basis.tokenizer) if basis.stems else {}
        return {words[stem]: chance for stem, chance in basis.stems if stem in words}

    def explain(self) -> str:
        """The document as `summarize --explain` prints it: each sentence and its score, picks starred."""
        return "\n".join([*heading_lines(self), *explanation_lines(self)])

    def html(self) -> str:
        """The same as a self-contained page, as `summarize --html` writes it. Save it as UTF-8."""
        return f"{_macros().head(self)}{_section(self, set())}{_macros().foot()}"

    def record(self, explain: bool = False) -> SummaryRecord:
        """A line of `summarize --json`.

        Args:
            explain: Whether to add the scores, and all else that `--explain` shows of the document.
        """
        record = SummaryRecord(id=self.id, indices=self.indices, summary=self.sentences)
        if self.pages is not None:
            record["pages"] = self.pages
        if self.times is not None:
            record["times"] = self.times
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


def _stems(text: str, tokenizer_name: str) -> dict[int, str]:
    """The first word that has each stem, by the stem's hash in an `Example`."""
    from trainables.rouge.tokenizers import BREAK, get_tokenizer

    tokenizer, text = get_tokenizer(tokenizer_name), text.replace(BREAK, " ")
    hashes = (tokenizer.hashes(f"{text} ") >> 32).astype("uint32").tolist()
    return dict(zip(reversed(hashes), map(bytes.decode, reversed(tokenizer.split(text))), strict=True))


def heading_lines(summary: Summary) -> Iterator[str]:
    """The lines above an explanation: its file, its model and what the scores mean. Documents share them."""
    if summary.file:
        yield f"File: {flat(summary.file)}"
    if summary.model:
        yield f"Model: {flat(summary.model)}"
    if summary.scores:
        yield summary.basis.meaning


def explanation_lines(summary: Summary) -> Iterator[str]:
    """Any route and expected words, and then each sentence with its index and score. Picks are starred."""
    if summary.route:
        yield _route_line(summary)
    if expected := summary.expected_words():
        yield f"{_EXPECTED} {', '.join(f'{flat(word)} {chance:.0%}' for word, chance in expected.items())}"
    scores, picked, reasons = summary.scores or [], set(summary.indices), summary.passed_over()
    for index, sentence in enumerate(summary.article):
        if index == len(summary.article) - summary.unread:
            yield f"  --- {_unread_line(summary)}"
        score = ""
        if scores:
            score = f"{scores[index]:.3f}" if index < len(scores) else ""
            score = score.rjust(_SCORE_WIDTH)
        yield f"{'*' if index in picked else ' '} {index:3} {score}  {_place(summary, index)}{flat(sentence)}"
        if index in reasons:
            yield f"{'':{8 + _SCORE_WIDTH}}^ Passed over: {reasons[index]}."


def _place(summary: Summary, index: int) -> str:
    """What stands before a sentence of a PDF or of subtitles, such as "[p. 3] " or "[0:12:05] "."""
    if summary.article_pages:
        return f"[p. {summary.article_pages[index]}] "
    if summary.article_times:
        minutes, seconds = divmod(int(summary.article_times[index]), 60)
        return f"[{minutes // 60}:{minutes % 60:02}:{seconds:02}] "
    return ""


def _route_line(summary: Summary) -> str:
    chance = "" if summary.probability is None else f"; P(the lead will do) = {summary.probability:.3f}"
    if summary.cutoff is not None:
        rule = "sends nothing to the lead" if summary.cutoff >= 1 else "is the least that goes to the lead"
        chance += f"; the cutoff, {summary.cutoff:.3f}, {rule}"
    return f"Route: {summary.route}{chance}"


def _unread_line(summary: Summary) -> str:
    return f"The model did not read the rest: {summary.unread:,} of {len(summary.article):,} sentences."


def flat(text: str) -> str:
    """The text on one line, without the escape codes and control characters that a terminal would obey."""
    return _CONTROL.sub("", " ".join(_WRAP_BETWEEN_IDEOGRAPHS.sub("", text).split()))


def writing_page(summaries: Iterator[Summary], path: Path) -> Iterator[Summary]:
    """Pass summaries on, and write each into the page at `path`, which is not touched until there is one."""
    summary = next(summaries, None)
    if summary is None:
        return
    try:
        file = path.open("w", encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The page cannot be written to {path}: {error.strerror}.") from error
    with file:
        said: set[str] = set()
        file.write(_macros().head(summary))
        try:
            while summary is not None:
                file.write(_section(summary, said))
                file.flush()
                yield summary
                summary = next(summaries, None)
        finally:
            file.write(_macros().foot())


@functools.cache
def _macros() -> Any:
    """The page's head, section and foot. Jinja is imported only when a page is wanted."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["flat"] = flat
    names = {"route_line": _route_line, "unread_line": _unread_line, "place": _place, "EXPECTED": _EXPECTED}
    return environment.get_template("page.html.j2", globals=names).module


def _section(summary: Summary, said: set[str]) -> str:
    """One document's part of the page. `said` has the meanings of scores that earlier parts have given."""
    meaning = summary.basis.meaning if summary.scores and summary.basis.meaning not in said else ""
    said.add(meaning)
    return str(_macros().section(summary, meaning, _bars(summary.scores or [])))


def _bars(scores: list[float]) -> list[tuple[int, int]]:
    """Where each bar starts and how long it is, in percent. All run from 0."""
    finite = [score if math.isfinite(score) else 0.0 for score in scores]
    low = min([0.0, *finite])
    span = max([0.0, *finite]) - low or 1.0
    return [(int(100 * (min(score, 0) - low) / span), int(100 * abs(score) / span)) for score in finite]
