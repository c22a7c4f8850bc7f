"""JOINED: Checking what a caller asks a model for.

What the user of a stream of summaries must be told: which are empty and why, and what was left unread.

A summariser, ready to use. Needs no Ray, and for `lead` neither torch nor Numba.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trainables.batching import batches_by_words, document_size
from trainables.corpus.document import Document
from trainables.errors import InputError, counted
from trainables.inference.choosers import Chooser, Custom, LengthChooser, lead, lead_pick
from trainables.inference.summary import Summary
from trainables.length import WHOLE_DOCUMENT, Length, count_words

if TYPE_CHECKING:
    from trainables.corpus.example import Example

Amount = int | Literal["auto"]

_ITEMS_LOOKED_AT = 9
_LONGEST_SENTENCE = 1500  # characters
_INNER_STOP = re.compile(r"[.!?]\S{0,3}\s+\S|[。！？।]\s?\w")  # splitting a text with none would be wasted


def checked_length(sentences: Amount | None, words: int | None) -> Length:
    """The length that these arguments ask for."""
    return Length(
        None if sentences in (None, "auto") else _at_least_one(sentences, "sentence"),
        None if words is None else _at_least_one(words, "word"),
    )


def checked_reach(max_sentences: Amount) -> int:
    """How many sentences of a document to read."""
    if max_sentences == "auto":
        return WHOLE_DOCUMENT
    if not _is_whole(max_sentences) or not 1 <= max_sentences <= WHOLE_DOCUMENT:
        raise InputError(f"max_sentences must be auto or from 1 to {WHOLE_DOCUMENT}, not {max_sentences!r}.")
    return int(max_sentences)


def as_document(name: str, text: str | Sequence[str]) -> Document:
    """A document from raw text, or from the list of its sentences."""
    from trainables.text.sentences import split_sentences

    if isinstance(text, str):
        return Document(name, split_sentences(text))
    rule = f"Document {name} must be a string or a list of strings"
    if isinstance(text, bytes | dict) or not isinstance(text, Iterable):
        raise InputError(f"{rule}, not {type(text).__name__}.")
    sentences = list(text)
    for sentence in sentences:
        if not isinstance(sentence, str):
            raise InputError(f"{rule}, but one of its items is {type(sentence).__name__}.")
    return Document(name, sentences)


def look_like_documents(sentences: Sequence[str]) -> bool:
    """Whether most of the first items are more than one sentence. A few may be, since splitters disagree."""
    items = sentences[:_ITEMS_LOOKED_AT]
    return 2 * sum(map(_is_several_sentences, items)) > len(items)


def _is_several_sentences(text: str) -> bool:
    from trainables.text.sentences import split_sentences

    if len(text) > _LONGEST_SENTENCE:
        return True
    return _INNER_STOP.search(text) is not None and len(split_sentences(text)) > 1


def _at_least_one(amount: Any, unit: str) -> int:
    if not _is_whole(amount):
        raise InputError(f"The number of {unit}s must be a whole number, not {amount!r}.")
    if int(amount) < 1:
        raise InputError(f"A summary needs at least 1 {unit}, not {amount}.")
    return int(amount)


def _is_whole(amount: object) -> bool:
    return isinstance(amount, Integral) and not isinstance(amount, bool)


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


# Wrapped lines, an abbreviation, quotation marks, and a long sentence that is not ASCII.
_WARM_UP_TEXT = "\n\n".join(
    f"“The roads are\nclosed,” said Dr. Müller. On day {day} the river that runs past the town’s oldest "
    f"houses rose by {day}.5 metres (more than anyone there could remember) and covered the fields and "
    "the orchards for many miles on either side of the valley."
    for day in range(1, 13)
)


@dataclass(frozen=True)
class Model:
    """A summariser, as `leadsum.load_model` gives it.

    Example:
        >>> model = leadsum.load_model("runs/news")
        >>> model.summarize(article, words=60).sentences

    Attributes:
        choose: A function from a batch of examples and a number of sentences to their summaries.
        sentences: The model's own number of sentences.
        max_sentences: How many sentences of a document it reads.
        tokenizer: What splits its text into words. The lead, which reads any language, has "auto".
        respell: What the model is shown of a sentence.
        words: Its own word budget, if its study had one.
        auto_length: Whether its study left the number of sentences to the model.
        folder: Where its files lie on this machine, if it has any.
        name: What `leadsum.load_model` was given.
        label: What its explanations call it, which holds no secret.
    """

    choose: Chooser
    sentences: int = 3
    max_sentences: int = WHOLE_DOCUMENT
    tokenizer: str = "auto"
    respell: Callable[[str], str] = str
    words: int | None = None
    auto_length: bool = False
    folder: Path | None = field(default=None, compare=False)
    name: str | None = field(default=None, compare=False, repr=False)
    label: str = field(default="", compare=False)

    @property
    def length(self) -> Length:
        """The length of a summary for which neither `sentences` nor `words` is given."""
        return Length(None if self.auto_length else self.sentences, self.words)

    def limits(
        self, sentences: Amount | None = None, words: int | None = None, max_sentences: Amount | None = None
    ) -> tuple[Length, int]:
        """Check the arguments of `summarize`, and give the length and the limit on reading that they set."""
        length = self.length if sentences is None and words is None else checked_length(sentences, words)
        if max_sentences is None:
            return length, max(self.max_sentences, length.sentences or 1)
        return length, checked_reach(max_sentences)

    def summarize(
        self,
        text: str | Sequence[str],
        sentences: Amount | None = None,
        *,
        words: int | None = None,
        max_sentences: Amount | None = None,
    ) -> Summary:
        """Summarise one document. For several, use `summarize_many`.

        An empty summary and unread text are reported as warnings of the `leadsum` logger.

        Args:
            text: Raw text, or the list of the document's sentences.
            sentences: How many to pick, or "auto" to let the model choose.
            words: The most words that the summary may have, counted between spaces. Beside `sentences`,
                both are caps. Either of them replaces the model's own length.
            max_sentences: How many sentences to read, or "auto" for whole documents.
        """
        document = as_document("0", text)
        if not isinstance(text, str) and look_like_documents(document.sentences):
            warnings.warn(
                "summarize() takes a list as one document's sentences, but these look like whole documents. "
                "To summarise each of them, call summarize_many().",
                stacklevel=2,
            )
        (summary,) = self.summarize_all([document], sentences, words=words, max_sentences=max_sentences)
        return summary

    def summarize_many(
        self,
        texts: Iterable[str | Sequence[str]],
        sentences: Amount | None = None,
        *,
        words: int | None = None,
        max_sentences: Amount | None = None,
    ) -> list[Summary]:
        """Summarise many documents in batches, which is faster than one at a time.

        Args:
            texts: The documents, each as raw text or as the list of its sentences.
            sentences: As for `summarize`, and so are `words` and `max_sentences`.

        Returns:
            A summary for each, in order. Its `id` is the document's position, from "0".
        """
        if isinstance(texts, str):
            raise InputError("summarize_many() takes a list of documents. For one text, call summarize().")
        documents = (as_document(str(position), text) for position, text in enumerate(texts))
        return list(self.summarize_all(documents, sentences, words=words, max_sentences=max_sentences))

    def summarize_all(
        self,
        documents: Iterable[Document],
        sentences: Amount | None = None,
        batch_size: int = 32,
        *,
        words: int | None = None,
        max_sentences: Amount | None = None,
    ) -> Iterator[Summary]:
        """Summarise a stream of documents, in order. One with no text gets an empty summary.

        The `leadsum` logger warns of each empty summary and, when the stream ends, of all unread text.

        Args:
            documents: They are read a batch at a time.
            sentences: As for `summarize`, and so are `words` and `max_sentences`.
            batch_size: The most documents in a batch. Long documents make smaller batches.
        """
        length, reach = self.limits(sentences, words, max_sentences)
        batches = batches_by_words(documents, lambda d: _size(d.sentences[:reach]), batch_size)
        yield from with_notices((s for batch in batches for s in self._batch(batch, length, reach)), reach)

    def warm_up(self) -> Model:
        """Do now what would slow the first summary: load the splitter, the stemmer and the compiled kernels.

        Returns:
            The model itself.
        """
        from trainables.text import sentences

        sentences.warm_up()
        document = as_document("0", _WARM_UP_TEXT)
        for length in (self.length, Length(), Length(3), Length(words=40), Length(2, 40)):
            if isinstance(self.choose, LengthChooser):
                self.choose.warm_up([self._read(document, self.max_sentences)], length)
            else:
                self._choose([document], length, self.max_sentences)
        return self

    def _batch(self, documents: Sequence[Document], length: Length, reach: int) -> Iterator[Summary]:
        chosen = iter(self._choose([document for document in documents if document.sentences], length, reach))
        for document in documents:
            summary = next(chosen) if document.sentences else Summary([])
            yield replace(
                summary,
                id=document.id,
                sentences=[document.sentences[index] for index in summary.indices],
                article=document.sentences,
                budget=length.words,
                model=self.label,
            )

    def _read(self, document: Document, reach: int) -> Example:
        from trainables.corpus.example import analyse

        tokenizer = "unicode" if self.tokenizer == "auto" else self.tokenizer
        return analyse(Document(document.id, list(map(self.respell, document.sentences[:reach]))), tokenizer)

    def _choose(self, documents: list[Document], length: Length, reach: int) -> list[Summary]:
        if self.choose is lead or not documents:
            return [_lead(d.sentences, length.or_sentences(self.sentences), reach) for d in documents]
        choose = (
            self.choose if isinstance(self.choose, LengthChooser) else Custom(self.choose, self.sentences)
        )
        summaries = choose.summarize([self._read(document, reach) for document in documents], length)
        return [
            replace(summary, unread=summary.unread + cut)
            if (cut := len(document.sentences[reach:]))
            else summary
            for document, summary in zip(documents, summaries, strict=True)
        ]


def _size(sentences: Sequence[str]) -> int:
    """At five characters a word, which is quick to count and also serves scripts that have no spaces."""
    return document_size(sum(map(len, sentences)) // 5, len(sentences))


def _lead(sentences: Sequence[str], length: Length, reach: int) -> Summary:
    """The lead leaves text unread only if it was still looking for a sentence that fits."""
    indices = lead_pick(sentences[:reach], length)
    is_full = (
        len(indices) == length.sentences or sum(count_words(sentences[i]) for i in indices) == length.words
    )
    return Summary(indices, unread=0 if is_full else len(sentences[reach:]))
