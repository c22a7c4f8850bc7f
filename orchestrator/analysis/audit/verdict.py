"""The audit's answer in words. The limits are rules of thumb, and docs/audit.md states them."""

from typing import Any

_LITTLE_HEADROOM = 5  # mean ROUGE
_FEW_LATE = 15  # % of documents
_MANY_PASTED = 20  # % of documents
_FEW_DOCUMENTS = 500


def verdict(found: dict[str, Any]) -> dict[str, str]:
    """`answer` is `mend`, `lead` or `train`; `message` says why."""
    answer, reason = _answer(found)
    return {"answer": answer, "message": " ".join([reason, *_caveats(found, answer)])}


def _answer(found: dict[str, Any]) -> tuple[str, str]:
    headroom, late = found["headroom"], found["late_share"]
    if found["checks"]["pasted_summaries"]["share"] >= _MANY_PASTED:
        return "mend", "Check the corpus first: summaries are in the text, so scores reward finding the copy."
    facts = (
        f"the best possible extract scores {headroom:.1f} above Lead-{found['sentences']}, "
        f"and the lead falls well short of it on {late:.0f}% of the documents."
    )
    if headroom < _LITTLE_HEADROOM or late < _FEW_LATE:
        return "lead", f"Keep the lead: {facts} A model would win only a part of that."
    return "train", f"A model is worth training: {facts} Expect it to win a part of that, not all."


def _caveats(found: dict[str, Any], answer: str) -> list[str]:
    caveats, k = [], found["sentences"]
    best = found["best_k"]["k"] if found["best_k"] else k
    warned = {warning["check"] for warning in found["warnings"]}
    if "bylines" in warned:
        caveats.append("Remove the bylines and audit again, since they hold the lead down.")
    elif (gain := found["lead_k"][str(best)]["mean"] - found["lead"]["mean"]) >= 0.5:
        caveats.append(f"Lead-{best} scores {gain:.1f} above Lead-{k}, so try --sentences {best}.")
    if "abstractive" in warned:
        caveats.append("The summaries reword the text, so an abstractive model may suit them better.")
    if answer == "train" and found["documents"] < _FEW_DOCUMENTS:
        caveats.append(f"With only {found['documents']} documents, it may not learn enough to beat the lead.")
    return caveats
