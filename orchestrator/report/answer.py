"""The report's opening: which model to use, what it gains, and whether routing paid."""

from typing import Any, NamedTuple

from orchestrator.report.blocks import GAIN, counted
from orchestrator.report.context import ReportContext
from orchestrator.report.tables import signed
from orchestrator.stages.routing import ROUTED

LEVEL = 0.05
_ROUTED_OUTCOMES = {
    "better": "Routing paid.",
    "unclear": "Routing is not shown to pay.",
    "worse": "Routing did not pay.",
}


class Answer(NamedTuple):
    headline: str
    paragraphs: list[str]


def answer(report: ReportContext) -> Answer:
    name = report.results["recommended"]
    paragraphs = [_gain(report, name), _routing(report), _untested(report)]
    return Answer(_headline(report, name), [text for text in paragraphs if text])


def verdict(comparison: dict[str, Any]) -> str:
    """By the interval alone. Holm's correction is reported beside it."""
    if comparison["low"] is None or comparison["low"] <= 0 <= comparison["high"]:
        return "unclear"
    return "better" if comparison["low"] > 0 else "worse"


def difference(comparison: dict[str, Any]) -> str:
    gain = f"{signed(comparison['difference'], GAIN)} mean ROUGE"
    if comparison["low"] is None:
        return f"{gain} (one document gives no interval)"
    low, high = (signed(comparison[end], GAIN) for end in ("low", "high"))
    return f"{gain} (95% interval {low} to {high})"


def _headline(report: ReportContext, name: str) -> str:
    title, comparison = report.system(name).title, report.comparison(name, "lead")
    if name == "lead":
        return "Use the lead: no model scored above it on validation."
    if comparison is None:
        return "No model did better than picking sentences at random."
    return {
        "better": f"Use {title}: it beats the lead by {comparison['difference']:.2f} mean ROUGE.",
        "unclear": f"{title} is the best on validation, but it is not shown to beat the lead.",
        "worse": f"{title} is the best on validation, but it loses to the lead on {report.split}.",
    }[verdict(comparison)]


def _gain(report: ReportContext, name: str) -> str:
    split = report.split
    if name in ("lead", "random"):
        name = max(report.outputs.study.summarizers(), key=lambda s: report.mean(s, "validation"))
    comparison = report.comparison(name, "lead")
    assert comparison is not None
    seeds = comparison["seeds"][0]
    text = (
        f"On the {report.documents(split)}, {report.system(name).title} scores "
        f"{report.outputs.means(name, split).mean():.2f}{f' over {seeds} seeds' * (seeds > 1)} and "
        f"{report.system('lead').title} {report.mean('lead', split):.2f}, a difference of "
        f"{difference(comparison)}. The oracle, the best that any choice of "
        f"{counted(report.outputs.corpus.sentences, 'sentence')} can do, scores "
        f"{report.mean('oracle', split):.2f}."
    )
    if verdict(comparison) == "better" and comparison["p_holm"] >= LEVEL:
        text += f" The gain does not survive Holm’s correction (p = {comparison['p_holm']:.2f})."
    return text


def _routing(report: ReportContext) -> str:
    chosen = report.results["chosen"]
    if not (comparison := report.comparison(ROUTED, chosen["base"] or "")):
        return ""
    base, outcome = report.system(chosen["base"]).title, verdict(comparison)
    if chosen["routing"] == "routed":
        opening = _ROUTED_OUTCOMES[outcome]
        choice = f"LeadClassifySum came ahead of both {base} and the lead"
    else:
        opening = "Routing did not pay" + (" on validation." if outcome == "better" else ".")
        choice = f"{base if chosen['routing'] == 'base' else 'the lead'} alone did at least as well"
    return (
        f"{opening} On validation, where the choice is made, {choice}. On {report.split}, "
        f"LeadClassifySum differs from {base} by {difference(comparison)}."
    )


def _untested(report: ReportContext) -> str:
    if report.split == "test":
        return ""
    return (
        "The test split has not been scored. Every figure here is on validation, which also chose the "
        "winners and so flatters them."
    )
