"""The report's opening: which model to use, what it gains, and whether routing paid."""

from typing import NamedTuple

from orchestrator.analysis.statistics import LEVEL
from orchestrator.artifacts.results import ComparisonResult
from orchestrator.report.blocks import GAIN
from orchestrator.report.context import ReportContext
from orchestrator.report.tables import signed
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.routing import ROUTED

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
    paragraphs = [_gain(report, name), _routing(report), _length(report, name), _untested(report)]
    return Answer(_headline(report, name), [text for text in paragraphs if text])


def definition(report: ReportContext) -> str:
    """What a score is."""
    objective = report.outputs.objective
    if objective.is_default:
        return "Mean ROUGE is the mean of ROUGE-1, ROUGE-2 and summary-level ROUGE-L F1, from 0 to 100."
    budget = f" within {objective.words} words" if objective.words else ""
    return f"Every score is of the study’s objective, {objective.describe()}{budget}, from 0 to 100."


def verdict(comparison: ComparisonResult) -> str:
    """By the interval alone. Holm's correction is reported beside it."""
    low, high = comparison["low"], comparison["high"]
    if low is None or high is None or low <= 0 <= high:
        return "unclear"
    return "better" if low > 0 else "worse"


def difference(report: ReportContext, comparison: ComparisonResult) -> str:
    gain = f"{signed(comparison['difference'], GAIN)} {report.metric}"
    low, high = comparison["low"], comparison["high"]
    if low is None or high is None:
        return f"{gain} (one document gives no interval)"
    return f"{gain} (95% interval {signed(low, GAIN)} to {signed(high, GAIN)})"


def _headline(report: ReportContext, name: str) -> str:
    title, comparison = report.system(name).title, report.comparison(name, report.baseline)
    lead = "the lead" if report.baseline == "lead" else "the best lead"
    if name in ("lead", report.baseline):
        if report.outputs.assembled.get("note"):
            return f"Use {lead}: no model is shown to beat it on validation."
        return f"Use {lead}: no model scored above it on validation."
    if comparison is None:
        return "No model did better than picking sentences at random."
    return {
        "better": f"Use {title}: it beats {lead} by {comparison['difference']:.2f} {report.metric}.",
        "unclear": f"{title} is the best on validation, but it is not shown to beat {lead}.",
        "worse": f"{title} is the best on validation, but it loses to {lead} on {report.split}.",
    }[verdict(comparison)]


def _gain(report: ReportContext, name: str) -> str:
    split, baseline = report.split, report.baseline
    if name in ("lead", "random", baseline):
        name = report.outputs.best_single
    comparison = report.comparison(name, baseline)
    assert comparison is not None
    score = f"{report.outputs.means(name, split).mean():.2f}"
    if (seeds := comparison["seeds"][0]) > 1:
        score += f" over {seeds} seeds"
    lead = f"Lead-{report.outputs.lead_k}" if baseline == LEAD_K else report.system("lead").title
    text = (
        f"On the {report.documents(split)}, {report.system(name).title} scores {score} and {lead} "
        f"{report.mean(baseline, split):.2f}, a difference of {difference(report, comparison)}."
    )
    if verdict(comparison) == "better" and comparison["p_holm"] >= LEVEL:
        text += f" The gain does not survive Holm’s correction (p = {comparison['p_holm']:.2f})."
    if report.outputs.lead_k:
        text += " No other number of first sentences does better on validation."
    oracle = report.mean("oracle", split)
    return f"{text} The oracle, which picks with the reference in hand, scores {oracle:.2f}."


def _length(report: ReportContext, name: str) -> str:
    lengths = report.results["lengths"][report.split]
    own, references = lengths["systems"][name], lengths["references"]
    return (
        f"The summaries of {report.system(name).title} have {own['sentences']:.1f} sentences and "
        f"{own['words']:.0f} words on average, and the references {references['sentences']:.1f} and "
        f"{references['words']:.0f}."
    )


def _routing(report: ReportContext) -> str:
    chosen = report.results["chosen"]
    if not (comparison := report.comparison(ROUTED, chosen["base"] or "")):
        return ""
    base, outcome = report.system(report.base).title, verdict(comparison)
    if chosen["routing"] == "routed":
        opening = _ROUTED_OUTCOMES[outcome]
        choice = f"LeadClassifySum came ahead of both {base} and the lead"
    else:
        opening = "Routing did not pay on validation." if outcome == "better" else "Routing did not pay."
        choice = f"{base if chosen['routing'] == 'base' else 'the lead'} alone did at least as well"
    return (
        f"{opening} On validation, where the choice is made, {choice}. On {report.split}, "
        f"LeadClassifySum differs from {base} by {difference(report, comparison)}."
    )


def _untested(report: ReportContext) -> str:
    if report.split == "test":
        return ""
    return (
        "The test split has not been scored. Every figure here is on validation, which also chose the "
        "winners and so flatters them."
    )
