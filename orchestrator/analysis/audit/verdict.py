"""The audit's answer in words. The limits are rules of thumb, and docs/audit.md states them."""

from collections.abc import Mapping, Sequence

from orchestrator.analysis.audit.records import Answer, Check, CheckWarning, Verdict, WholeDocuments
from trainables.wording import counted

_LITTLE_HEADROOM = 5  # mean ROUGE
_FEW_LATE = 15  # % of documents
_MANY_PASTED = 20  # % of documents
_FEW_DOCUMENTS = 500


def verdict(
    whole: WholeDocuments, documents: int, checks: Mapping[str, Check], warnings: Sequence[CheckWarning]
) -> Verdict:
    """Whether to mend the corpus, keep the lead or train a model, and why."""
    answer, reason = _answer(whole, checks)
    sentences, warned = [reason], {warning["check"] for warning in warnings}
    if "bylines" in warned:
        sentences.append("Remove the bylines and audit again, since they hold the lead down.")
    if "abstractive" in warned:
        sentences.append("The summaries reword the text, so an abstractive model may suit them better.")
    if answer == "train" and documents < _FEW_DOCUMENTS:
        few = counted(documents, "document")
        sentences.append(f"With only {few}, a model may not learn enough to beat the lead.")
    return {"answer": answer, "message": " ".join(sentences)}


def _answer(whole: WholeDocuments, checks: Mapping[str, Check]) -> tuple[Answer, str]:
    if checks["pasted_summaries"]["share"] >= _MANY_PASTED:
        return "mend", "Check the corpus first: summaries are in the text, so scores reward finding the copy."
    lead = f"Lead-{whole['lead_sentences']}"
    facts = (
        f"sentences picked with the reference in hand score {whole['headroom']:.1f} points above {lead}, "
        f"which falls well short of them on {whole['late_share']:.0f}% of the documents."
    )
    if whole["headroom"] < _LITTLE_HEADROOM or whole["late_share"] < _FEW_LATE:
        return "lead", f"Keep the lead: {facts} A model would win only a part of that."
    return "train", f"A model is worth training: {facts} Expect it to win a part of that, not all."
