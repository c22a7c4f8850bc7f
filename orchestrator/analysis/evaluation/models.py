"""Scoring a model on a corpus."""

import logging
from collections.abc import Sequence

from orchestrator.analysis.evaluation.scoring import Evaluation, score
from orchestrator.data.fingerprint import warn_of_skipped
from trainables import summarizing
from trainables.corpus.document import Document
from trainables.corpus.preparation import suitable_tokenizer
from trainables.corpus.readers import Summary
from trainables.inference.notices import with_notices
from trainables.length import Length
from trainables.rouge.tokenizers import get_tokenizer
from trainables.summarizing import Model

_log = logging.getLogger("leadsum")


def score_model(
    model: Model,
    documents: Sequence[Document],
    length: Length,
    max_sentences: int,
    tokenizer: str,
    perl: bool,
) -> Evaluation:
    """Summarise the documents that have any text, and score the summaries."""
    documents = with_text(documents, tokenizer)
    summaries = summarize_documents(model, documents, length, max_sentences)
    produced = [Summary(s.id, s.sentences, s.indices) for s in summaries]
    wanted = [Summary(d.id, list(d.reference), None, d.alternatives) for d in documents]
    result = score(produced, wanted, tokenizer, length.sentences, perl)
    if unread := sum(summary.unread for summary in summaries):
        result["unread"] = unread
    return result


def summarize_documents(
    model: Model, documents: Sequence[Document], length: Length, max_sentences: int
) -> list[summarizing.Summary]:
    """Empty summaries and unread text are logged as warnings."""
    stream = model.summarize_all(
        documents, length.sentences or "auto", words=length.words, max_sentences=max_sentences
    )
    return list(with_notices(stream, max_sentences))


def tokenizer_of(model: Model, documents: Sequence[Document], prepared_with: str | None) -> str:
    """The model's own tokeniser; for the lead, which has none, the one that suits the text."""
    suitable = prepared_with or suitable_tokenizer(documents)
    if model.tokenizer == "auto":
        return suitable
    if model.tokenizer == "english" and suitable != "english":
        _log.warning("The model's tokenizer is english, but the text is not. Try --tokenizer unicode.")
    return model.tokenizer


def with_text(documents: Sequence[Document], tokenizer: str) -> list[Document]:
    words, kept, skipped = get_tokenizer(tokenizer).split, [], []
    for document in documents:
        if any(map(words, document.sentences)):
            kept.append(document)
        else:
            skipped.append({"id": document.id, "reason": "no text"})
    warn_of_skipped(skipped)
    return kept
