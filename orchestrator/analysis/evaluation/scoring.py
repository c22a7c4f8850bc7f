"""From summaries and their references to the scores object."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from orchestrator.analysis.evaluation.perl import perl_scores
from orchestrator.data.fingerprint import warn_of_skipped
from trainables.corpus.readers import Summary
from trainables.errors import InputError
from trainables.rouge.texts import score_pairs
from trainables.rouge.tokenizers import get_tokenizer


class Evaluation(TypedDict):
    """What `leadsum.evaluate` returns. Scores are means of F1 over the documents, from 0 to 100."""

    documents: int
    rouge1: float
    rouge2: float
    rougeLsum: float
    mean: float  # of those three
    words: float  # in a summary, as ROUGE counts them
    lead_overlap: NotRequired[float]  # the percentage of picked sentences that lie in the lead
    unread: NotRequired[int]  # sentences that the model did not read, if there are any
    left_out: NotRequired[int]  # documents that the model was trained on, if there are any
    unchecked: NotRequired[bool]  # true, if what the model was trained on is unknown


def score(
    produced: Sequence[Summary], wanted: Sequence[Summary], tokenizer: str, lead: int | None, perl: bool
) -> Evaluation:
    """Score each summary against the best of its references. A pair with no reference is skipped and named.

    Args:
        produced: The summaries.
        wanted: Their references, in the same order.
        tokenizer: `english` or `unicode`.
        lead: The sentences in the lead, for `lead_overlap`. None means as many as each summary has.
        perl: Whether the ROUGE scores are to come from Perl ROUGE.
    """
    if perl and tokenizer != "english":
        raise InputError("Perl ROUGE reads English only. Leave out --perl, or pass --tokenizer english.")
    alternatives = [reference.alternatives for reference in wanted]
    scores = score_pairs(
        [summary.sentences for summary in produced],
        [reference.sentences for reference in wanted],
        tokenizer,
        alternatives if any(alternatives) else (),
    )
    has_reference = scores.counts[:, 4] > 0
    kept, blank = np.flatnonzero(has_reference).tolist(), np.flatnonzero(~has_reference).tolist()
    if not kept:
        raise InputError("There is nothing to score: no reference has a word in it, or no article has.")
    warn_of_skipped([{"id": wanted[i].id or f"number {i + 1}", "reason": "no reference"} for i in blank])
    produced = [produced[i] for i in kept]

    means = scores[has_reference].summary()
    if perl:
        means |= perl_scores([s.sentences for s in produced], [_with_words(wanted[i]) for i in kept])
    result = Evaluation(
        documents=len(kept),
        rouge1=means["rouge1"],
        rouge2=means["rouge2"],
        rougeLsum=means["rougeLsum"],
        mean=means["mean"],
        words=means["words"],
    )
    if (overlap := _lead_overlap(produced, lead)) is not None:
        result["lead_overlap"] = overlap
    return result


def _with_words(reference: Summary) -> list[Sequence[str]]:
    words = get_tokenizer("english").split
    return [one for one in (reference.sentences, *reference.alternatives) if any(map(words, one))]


def _lead_overlap(produced: Sequence[Summary], lead: int | None) -> float | None:
    """None unless every summary says where its sentences lie."""
    in_lead = picked = 0
    for summary in produced:
        if summary.indices is None and summary.sentences:
            return None
        indices = summary.indices or []
        in_lead += sum(index < (lead or len(indices)) for index in indices)
        picked += len(indices)
    return 100 * (in_lead / picked) if picked else None
