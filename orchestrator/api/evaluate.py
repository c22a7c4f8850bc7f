"""`leadsum evaluate`."""

import logging
from pathlib import Path

from orchestrator.analysis.evaluation.documents import select_documents
from orchestrator.analysis.evaluation.files import score_files
from orchestrator.analysis.evaluation.models import score_model
from orchestrator.analysis.evaluation.perl import require_perl
from orchestrator.analysis.evaluation.scoring import Evaluation
from orchestrator.api.summarize import load_model
from trainables.corpus.readers import ReadOptions
from trainables.errors import InputError
from trainables.inference.arguments import Amount, checked_length
from trainables.summarizing import Model

_LEAD = 3  # sentences, where no model says


def evaluate(
    model: str | Path | Model | None = None,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    predictions: str | Path | None = None,
    references: str | Path | None = None,
    perl: bool = False,
    sentences: Amount | None = None,
    words: int | None = None,
    max_sentences: Amount | None = None,
    tokenizer: str = "auto",
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
    group_field: str | None = None,
) -> Evaluation:
    """Score `model` on `data`, or `predictions` against `references`.

    A model is never scored on a document that it is known to have been trained on: its study's own files give
    that study's own split, and from any others such documents are left out. Those, skipped documents and
    unread text are reported as warnings of the `leadsum` logger. Where a document has several references,
    each type of ROUGE takes the best of them.

    Example:
        >>> leadsum.evaluate("runs/news", data="news.csv", words=60)["mean"]

    Args:
        model: A `Model`, or any name that `load_model` takes.
        data: The corpus to score it on, as files or prepared.
        split: "train", "validation" or "test". By default the test split, or all of a corpus without splits.
        predictions: A file of any system's summaries.
        references: A file of references, joined to those by id, or else by position.
        perl: Whether to score with Perl ROUGE-1.5.5, as most papers do.
        sentences: How many sentences the model picks, or "auto" to let it choose. By default it keeps its
            own length. With `predictions`, this is the length of the lead in `lead_overlap`: 3 by default,
            and with "auto" that of each prediction.
        words: The most words that the model's summaries may have, counted between spaces.
        max_sentences: How many sentences of a document the model reads, or "auto" for whole documents.
        tokenizer: ROUGE's words: "english" or "unicode". "auto" is the model's, or else suits the text.
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds the summary.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
        references_field: A field whose list holds alternative summaries. One named "references" always does.
        group_field: A field whose value documents share if they must stay together, where a split is drawn.

    Returns:
        `documents`, `rouge1`, `rouge2`, `rougeLsum`, `mean` and `words`; `lead_overlap`, where the positions
        of the picked sentences are known; `unread`, where the model left sentences unread; `left_out`, the
        documents that it was trained on, if any; and `unchecked`, where those are unknown.

    Raises:
        InputError: If a file cannot be read, the arguments name neither of the two forms, or the model was
            trained on every document.
    """
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    if perl:
        require_perl()
    if model and data and not (predictions or references):
        loaded = model if isinstance(model, Model) else load_model(model)
        length, reach = loaded.limits(sentences, words, max_sentences)
        selection = select_documents({"the model": loaded}, data, split, reading, tokenizer)
        for warning in selection.warnings:
            logging.getLogger("leadsum").warning("%s", warning)
        return score_model(loaded, selection, length, reach, perl)
    if predictions and references and not (model or data or split):
        if words is not None or max_sentences is not None:
            raise InputError("--words and --max-sentences need a MODEL. Predictions are scored as they are.")
        lead = _LEAD if sentences is None else checked_length(sentences, None).sentences
        return score_files(predictions, references, reading, tokenizer, lead, perl)
    raise InputError(
        "Give either MODEL and --data (with --split, if you like), or --predictions and --references."
    )
