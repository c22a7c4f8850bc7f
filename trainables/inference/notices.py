"""What the user of a stream of summaries must be told: which are empty and why, and what was left unread."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from trainables.inference.summary import Summary
from trainables.length import WHOLE_DOCUMENT, count_words
from trainables.wording import counted

_NAMED = 10  # documents whose summaries are empty for want of room; the rest are counted
_log = logging.getLogger("leadsum")


def with_notices(summaries: Iterable[Summary], max_sentences: int) -> Iterator[Summary]:
    """Pass summaries on, and log a warning for each empty one and a single one for all unread text.

    Args:
        summaries: The stream. The totals are logged when it ends or is closed.
        max_sentences: The limit that was in force, which tells its cuts from those of a truncating encoder.
    """
    unread, unfilled = _Unread(max_sentences), 0
    try:
        for summary in summaries:
            unread.add(summary)
            if not summary.article:
                _log.warning("Document %s has no text, so its summary is empty.", summary.id)
            elif not summary.indices:
                unfilled += 1
                if unfilled <= _NAMED:
                    _log.warning("%s", _why_empty(summary))
            yield summary
    finally:
        if unfilled > _NAMED:
            _log.warning("In all, no sentence fits the word budget in %s documents.", f"{unfilled:,}")
        if unread.sentences:
            _log.warning("%s", unread.describe())


def _why_empty(summary: Summary) -> str:
    read = summary.article[: len(summary.article) - summary.unread]
    shortest = min(filter(None, map(count_words, read)), default=0)
    return (
        f"No sentence of document {summary.id} fits the word budget, so its summary is empty. "
        f"The shortest has {counted(shortest, 'word')}."
    )


@dataclass
class _Unread:
    max_sentences: int
    documents: int = 0
    sentences: int = 0
    all_documents: int = 0
    all_sentences: int = 0
    by_encoder: bool = False

    def add(self, summary: Summary) -> None:
        self.all_documents += 1
        self.all_sentences += len(summary.article)
        if summary.unread:
            self.documents += 1
            self.sentences += summary.unread
            self.by_encoder |= len(summary.article) - summary.unread < self.max_sentences

    def describe(self) -> str:
        share = self.sentences / self.all_sentences
        amount = f"{self.sentences:,} of {self.all_sentences:,} sentences ({share:.0%}) were left unread"
        where = "at the end of the document"
        if self.all_documents > 1:
            where = f"at the ends of {self.documents:,} of {self.all_documents:,} documents"
        if self.by_encoder:
            advice = "This model's encoder truncates: one trained with `overflow: windows` reads on."
        elif self.max_sentences >= WHOLE_DOCUMENT:
            advice = f"No model reads more than {WHOLE_DOCUMENT:,} sentences: summarise the text in parts."
        else:
            advice = (
                f"The model reads the first {self.max_sentences:,}; --max-sentences auto reads on, "
                'or max_sentences="auto" in Python.'
            )
        return f"{amount}, {where}. {advice}"
