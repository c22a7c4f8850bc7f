"""`Model`, the summariser that `leadsum.load_model` returns.

It checks what it is asked for, splits and batches the documents, has its picker choose sentences, and warns
of empty summaries and unread text. It needs no Ray, and for `lead` neither torch nor Numba, which is why the
splitter and the tokenizer are imported where they are first used.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainables.batching import batches_by_words, document_size
from trainables.corpus.document import Document
from trainables.errors import InputError, counted
from trainables.inference.pickers import LeadPicker, Picker, RoutedPicker
from trainables.inference.summary import Summary
from trainables.length import WHOLE_DOCUMENT, CountOrAuto, Length, count_words, sentences_to_read

Input = str | Sequence[str] | Path | bytes  # text, its sentences, or a file that holds one document

_ITEMS_LOOKED_AT = 9  # of a list, to tell whether it holds sentences or documents
_LONGEST_SENTENCE = 1500  # characters
_INNER_STOP = re.compile(r"[.!?]\S{0,3}\s+\S|[。！？।]\s?\w")  # splitting a text with none would be wasted
_MOST_NAMED = 10  # documents of which no sentence fits the word budget; any further ones are only counted

# Wrapped lines, an abbreviation, quotation marks, and a long sentence that is not ASCII.
_WARM_UP_TEXT = "\n\n".join(
    f"“The roads are\nclosed,” said Dr. Müller. On day {day} the river that runs past the town’s oldest "
    f"houses rose by {day}.5 metres (more than anyone there could remember) and covered the fields and "
    "the orchards for many miles on either side of the valley."
    for day in range(1, 13)
)

_log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Model:
    """A summariser, as `leadsum.load_model` gives it.

    Example:
        >>> model = leadsum.load_model("runs/news")
        >>> model.summarize(article, words=60).sentences

    Attributes:
        picker: What chooses the sentences.
        length: The length of a summary for which neither `sentences` nor `words` is given.
        max_sentences: How many sentences of a document it reads.
        tokenizer: What splits its text into words. The lead, which reads any language, has "auto".
        respell: Rewrites a sentence with the spelling of brackets that the model was trained on.
        threads: Entered around each batch. A small model's keeps torch to the calling thread.
        folder: Where its files lie on this machine, if it has any.
        name: What `leadsum.load_model` was given.
        label: What its explanations call it, which holds no secret.
    """

    picker: Picker | LeadPicker
    length: Length = field(default=Length(3))
    max_sentences: int = WHOLE_DOCUMENT
    tokenizer: str = "auto"
    respell: Callable[[str], str] = field(default=str, repr=False)
    threads: AbstractContextManager[None] = field(default=nullcontext(), compare=False, repr=False)
    folder: Path | None = field(default=None, compare=False)
    name: str | None = field(default=None, compare=False, repr=False)
    label: str = field(default="", compare=False)

    def summarize(
        self,
        text: Input,
        sentences: CountOrAuto | None = None,
        *,
        words: int | None = None,
        max_sentences: CountOrAuto | None = None,
    ) -> Summary:
        """Summarise one document. For several, use `summarize_many`.

        An empty summary and unread text are reported as warnings of the `leadsum` logger.

        Args:
            text: Raw text, the list of the document's sentences, or a file as a `Path` or as its bytes: a web
                page, PDF, Word file, subtitles, mail, Markdown or plain text. A string is never a path.
            sentences: How many to pick, or "auto" to let the model choose.
            words: The most words that the summary may have, counted between spaces. Beside `sentences`,
                both are caps. Either of them replaces the model's own length.
            max_sentences: How many sentences to read, or "auto" for whole documents.
        """
        document = _as_document("0", text)
        if not isinstance(text, str | Path | bytes) and _look_like_documents(document.sentences):
            warnings.warn(
                "summarize() takes a list as one document's sentences, but these look like whole documents. "
                "To summarise each of them, call summarize_many().",
                stacklevel=2,
            )
        (summary,) = self.summarize_all([document], sentences, words=words, max_sentences=max_sentences)
        return summary

    def summarize_many(
        self,
        texts: Iterable[Input],
        sentences: CountOrAuto | None = None,
        *,
        words: int | None = None,
        max_sentences: CountOrAuto | None = None,
    ) -> list[Summary]:
        """Summarise many documents in batches, which is faster than one at a time.

        Args:
            texts: The documents, each in any form that `summarize` takes.
            sentences: As for `summarize`, and so are `words` and `max_sentences`.

        Returns:
            A summary for each, in order. Its `id` is the document's position, from "0".
        """
        if isinstance(texts, str | Path | bytes):
            raise InputError("summarize_many() takes a list of documents. For one text, call summarize().")
        documents = (_as_document(str(position), text) for position, text in enumerate(texts))
        return list(self.summarize_all(documents, sentences, words=words, max_sentences=max_sentences))

    def summarize_all(
        self,
        documents: Iterable[Document],
        sentences: CountOrAuto | None = None,
        *,
        words: int | None = None,
        max_sentences: CountOrAuto | None = None,
        batch_size: int = 32,
    ) -> Iterator[Summary]:
        """Summarise a stream of documents, in order. One with no text gets an empty summary.

        The `leadsum` logger warns of each empty summary and, when the stream ends, of all unread text.

        Args:
            documents: They are read a batch at a time.
            sentences: As for `summarize`, and so are `words` and `max_sentences`.
            batch_size: The most documents in a batch. Long documents make smaller batches.
        """
        model = self.with_length(sentences, words, max_sentences)
        batches = batches_by_words(documents, model._size, batch_size)
        summaries = (summary for batch in batches for summary in model._summarize_batch(batch))
        return _warning_of_unread(_warning_of_empty(summaries), model.max_sentences)

    def with_length(
        self,
        sentences: CountOrAuto | None = None,
        words: int | None = None,
        max_sentences: CountOrAuto | None = None,
    ) -> Model:
        """The same model with other defaults for the arguments of `summarize`. The weights are shared.

        Args:
            sentences: As for `summarize`, and so are `words` and `max_sentences`. Unless `max_sentences` is
                given, the model reads at least as many sentences as it is asked to pick.

        Raises:
            InputError: If one of them is not a number that a summary can have.
        """
        length, read = self.length, self.max_sentences
        if sentences is not None or words is not None:
            length = Length.parse(sentences, words)
            read = max(read, length.sentences or 1)
        if max_sentences is not None:
            read = sentences_to_read(max_sentences)
        return replace(self, length=length, max_sentences=read)

    def warm_up(self) -> Model:
        """Load the splitter, the stemmer and the compiled kernels, which the first summary would wait for.

        Returns:
            The model itself.
        """
        from trainables.text import sentences

        sentences.warm_up()
        document = _as_document("0", _WARM_UP_TEXT)
        # The classifier may send this text to the lead, which would leave the late specialist cold.
        pickers = [self.picker, self.picker.late] if isinstance(self.picker, RoutedPicker) else [self.picker]
        for length in (self.length, Length(), Length(3), Length(words=40), Length(2, 40)):
            for picker in pickers:
                replace(self, picker=picker, length=length)._pick([document])
        return self

    def _size(self, document: Document) -> int:
        """At five characters a word, which is quick to count and also serves scripts that have no spaces."""
        read = document.sentences[: self.max_sentences]
        return document_size(sum(map(len, read)) // 5, len(read))

    def _summarize_batch(self, documents: Sequence[Document]) -> Iterator[Summary]:
        with_text = [document for document in documents if document.sentences]
        picked = iter(self._pick(with_text) if with_text else ())
        for document in documents:
            summary = next(picked) if document.sentences else Summary([])
            yield replace(
                summary,
                id=document.id,
                sentences=[document.sentences[index] for index in summary.indices],
                article=document.sentences,
                article_pages=document.pages,
                article_times=document.times,
                budget=self.length.words,
                model=self.label,
            )

    def _pick(self, documents: Sequence[Document]) -> list[Summary]:
        """Each document's indices, scores and count of unread sentences."""
        read = self.max_sentences
        if isinstance(self.picker, LeadPicker):
            return [self.picker.summarize_text(d.sentences, self.length, read) for d in documents]
        from trainables.corpus.example import analyse

        tokenizer = "unicode" if self.tokenizer == "auto" else self.tokenizer
        shown = (Document(d.id, list(map(self.respell, d.sentences[:read]))) for d in documents)
        examples = [analyse(document, tokenizer) for document in shown]
        with self.threads:
            summaries = self.picker.summarize(examples, self.length)
        return [
            replace(summary, unread=summary.unread + cut) if (cut := len(d.sentences[read:])) else summary
            for d, summary in zip(documents, summaries, strict=True)
        ]


def _as_document(name: str, text: Input) -> Document:
    from trainables.text.files import read_file, read_path
    from trainables.text.sentences import split_sentences

    if isinstance(text, str):
        return Document(name, split_sentences(text))
    if isinstance(text, Path | bytes):
        file = read_path(text) if isinstance(text, Path) else read_file(text, f"Document {name}")
        return Document(name, file.sentences, pages=file.pages, times=file.times)
    rule = f"Document {name} must be a string, a list of strings, a Path or bytes"
    if isinstance(text, dict) or not isinstance(text, Iterable):
        raise InputError(f"{rule}, not {type(text).__name__}.")
    sentences = list(text)
    for sentence in sentences:
        if not isinstance(sentence, str):
            raise InputError(f"{rule}, but one of its items is {type(sentence).__name__}.")
    return Document(name, sentences)


def _look_like_documents(sentences: Sequence[str]) -> bool:
    """Whether most of the first items are more than one sentence. A few may be, since splitters disagree."""
    from trainables.text.sentences import split_sentences

    several = [
        len(item) > _LONGEST_SENTENCE or bool(_INNER_STOP.search(item) and len(split_sentences(item)) > 1)
        for item in sentences[:_ITEMS_LOOKED_AT]
    ]
    return 2 * sum(several) > len(several)


def _warning_of_empty(summaries: Iterable[Summary]) -> Iterator[Summary]:
    """Pass summaries on, and log why each empty one is empty."""
    over_budget = 0
    try:
        for summary in summaries:
            if not summary.article:
                _log.warning("Document %s has no text, so its summary is empty.", summary.id)
            elif not summary.indices and (over_budget := over_budget + 1) <= _MOST_NAMED:
                read = summary.article[: len(summary.article) - summary.unread]
                _log.warning(
                    "No sentence of document %s fits the word budget, so its summary is empty. "
                    "The shortest has %s.",
                    summary.id,
                    counted(min(filter(None, map(count_words, read)), default=0), "word"),
                )
            yield summary
    finally:
        if over_budget > _MOST_NAMED:
            _log.warning("In all, no sentence fits the word budget in %s documents.", f"{over_budget:,}")


def _warning_of_unread(summaries: Iterable[Summary], max_sentences: int) -> Iterator[Summary]:
    """Pass summaries on, and log one warning for all unread text when the stream ends or is closed."""
    documents = sentences = cut_documents = unread = 0
    by_encoder = False
    try:
        for summary in summaries:
            documents += 1
            sentences += len(summary.article)
            if summary.unread:
                cut_documents += 1
                unread += summary.unread
                by_encoder |= len(summary.article) - summary.unread < max_sentences
            yield summary
    finally:
        if unread:
            amount = f"{unread:,} of {sentences:,} sentences ({unread / sentences:.0%})"
            where = "the end of the document"
            if documents > 1:
                where = f"the ends of {cut_documents:,} of {documents:,} documents"
            advice = _how_to_read_more(max_sentences, by_encoder)
            _log.warning("%s were left unread, at %s. %s", amount, where, advice)


def _how_to_read_more(max_sentences: int, by_encoder: bool) -> str:
    if by_encoder:
        return "This model's encoder truncates: one trained with `overflow: windows` reads on."
    if max_sentences >= WHOLE_DOCUMENT:
        return f"No model reads more than {WHOLE_DOCUMENT:,} sentences: summarise the text in parts."
    return (
        f"The model reads the first {max_sentences:,}; --max-sentences auto reads on, "
        'or max_sentences="auto" in Python.'
    )
