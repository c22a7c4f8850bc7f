"""From a model and a corpus, or from two files, to the scores object."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.evaluation.documents import documents_to_score
from orchestrator.analysis.evaluation.files import paired_summaries
from orchestrator.analysis.evaluation.perl import perl_scores, require_perl
from orchestrator.api.summarize import load_model
from orchestrator.data.fingerprint import warn_of_skipped
from trainables.corpus.readers import ReadOptions, Summary
from trainables.errors import InputError
from trainables.rouge.texts import score_pairs, tokenizer_for
from trainables.rouge.tokenizers import choose_tokenizer, get_tokenizer
from trainables.summarizing import Model

_log = logging.getLogger("leadsum")
_LEAD = 3  # sentences, where no model says


def evaluate(
    model: str | Path | Model | None = None,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    predictions: str | Path | None = None,
    references: str | Path | None = None,
    perl: bool = False,
    sentences: int | None = None,
    tokenizer: str = "auto",
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
) -> dict[str, Any]:
    """Score `model` on `data`, or `predictions` against `references`.

    `sentences` is the length of the model's summaries, and of the lead in `lead_overlap`.
    """
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
    )
    if sentences is not None and sentences < 1:
        raise InputError(f"A summary needs at least 1 sentence, not {sentences}.")
    if perl:
        require_perl()
    if model and data and not (predictions or references):
        loaded = model if isinstance(model, Model) else load_model(model)
        sentences = sentences or loaded.sentences
        produced, wanted, tokenizer = _run_model(loaded, data, split, sentences, tokenizer, reading)
    elif predictions and references and not (model or data or split):
        produced, wanted = paired_summaries(predictions, references, reading)
        tokenizer = tokenizer_for([r.sentences for r in wanted]) if tokenizer == "auto" else tokenizer
    else:
        raise InputError(
            "Give either MODEL and --data (with --split, if you like), or --predictions and --references."
        )
    return _score(produced, wanted, tokenizer, sentences or _LEAD, perl)


def _run_model(
    model: Model, data: str | Path, split: str | None, k: int, tokenizer: str, reading: ReadOptions
) -> tuple[list[Summary], list[Summary], str]:
    documents, stored = documents_to_score(data, split, reading)
    suitable = stored or choose_tokenizer(s for document in documents[:50] for s in document.sentences[:20])
    if tokenizer == "auto":
        tokenizer = suitable if model.tokenizer == "auto" else model.tokenizer
        if tokenizer == "english" != suitable:
            _log.warning("The model's tokenizer is english, but the text is not. Try --tokenizer unicode.")
    words = get_tokenizer(tokenizer).split
    has_text = [any(map(words, document.sentences)) for document in documents]
    empty = [d.id for d, usable in zip(documents, has_text, strict=True) if not usable]
    warn_of_skipped([{"id": identifier, "reason": "no text"} for identifier in empty])
    documents = [document for document, usable in zip(documents, has_text, strict=True) if usable]
    produced = [Summary(s.id, s.sentences, s.indices) for s in model.summarize_all(documents, k)]
    return produced, [Summary(d.id, list(d.reference), None) for d in documents], tokenizer


def _score(
    produced: Sequence[Summary], wanted: Sequence[Summary], tokenizer: str, k: int, perl: bool
) -> dict[str, Any]:
    if perl and tokenizer != "english":
        raise InputError("Perl ROUGE reads English only. Leave out --perl, or pass --tokenizer english.")
    scores = score_pairs([p.sentences for p in produced], [r.sentences for r in wanted], tokenizer)
    usable = scores.counts[:, 4] > 0
    kept, blank = np.flatnonzero(usable).tolist(), np.flatnonzero(~usable).tolist()
    if not kept:
        raise InputError("There is nothing to score: no reference has a word in it, or no article has.")
    warn_of_skipped([{"id": wanted[i].id or f"number {i + 1}", "reason": "no reference"} for i in blank])
    produced, wanted = [produced[i] for i in kept], [wanted[i] for i in kept]
    result: dict[str, Any] = scores[usable].summary()
    if perl:
        result |= perl_scores([p.sentences for p in produced], [r.sentences for r in wanted])
    picks = [index for summary in produced for index in summary.indices or ()]
    if picks and all(summary.indices is not None or not summary.sentences for summary in produced):
        result["lead_overlap"] = 100 * (sum(index < k for index in picks) / len(picks))
    return result
