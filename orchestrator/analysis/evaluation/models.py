"""Running a model on the documents that it is scored on."""

from orchestrator.analysis.evaluation.documents import Selection
from orchestrator.analysis.evaluation.scoring import Evaluation, score
from trainables import summarizing
from trainables.corpus.readers import Summary
from trainables.length import Length
from trainables.summarizing import Model


def score_model(
    model: Model, selection: Selection, length: Length, max_sentences: int, perl: bool
) -> Evaluation:
    summaries = summarize_documents(model, selection, length, max_sentences)
    produced = [Summary(s.id, s.sentences, s.indices) for s in summaries]
    wanted = [Summary(d.id, list(d.reference), None, d.alternatives) for d in selection.documents]
    result = score(produced, wanted, selection.tokenizer, length.sentences, perl)
    if unread := sum(summary.unread for summary in summaries):
        result["unread"] = unread
    if selection.left_out:
        result["left_out"] = selection.left_out
    if selection.unchecked:
        result["unchecked"] = True
    return result


def summarize_documents(
    model: Model, selection: Selection, length: Length, max_sentences: int
) -> list[summarizing.Summary]:
    """Empty summaries and unread text are logged as warnings."""
    stream = model.summarize_all(
        selection.documents, length.sentences or "auto", words=length.words, max_sentences=max_sentences
    )
    return list(stream)
