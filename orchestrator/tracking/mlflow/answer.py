"""What a study found, as the parameters and the description of its own run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from orchestrator.artifacts.results import Results, ensemble_members, objective_of
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from trainables.rouge.objective import MEAN_ROUGE

NOT_USED = "not used"
_ALWAYS_SHOWN = ("beta", "threshold", "removal", "cutoff")
_ROUTING = {
    "routed": "Routing came ahead of both `{base}` and the lead on validation.",
    "base": "Routing did not beat `{base}` on validation.",
    "lead": "Routing did not beat the lead on validation.",
}


@dataclass(frozen=True)
class ThresholdTrial:
    """A classifier that learnt from the labels that a threshold T gives."""

    stage: str
    number: int
    threshold: float
    removal: float
    score: float


def best_with_threshold(context: StudyContext) -> ThresholdTrial | None:
    """Of the classifiers' trials that used a T, the one with the highest validation score."""
    trials = [
        ThresholdTrial(
            Kind.SEARCH.named(system),
            kept.trial,
            kept.params["threshold"],
            kept.params["removal"],
            kept.score,
        )
        for system in context.study.classifiers()
        for kept in context.kept(Kind.SEARCH, system)  # the best of each target is among them
        if kept.params.get("threshold") is not None
    ]
    return max(trials, key=lambda trial: trial.score, default=None)


def answer_params(results: Results, runner_up: ThresholdTrial | None) -> dict[str, object]:
    """Every choice. β, T, the removal and the cutoff are there even if the study had no use for them."""
    params: dict[str, object] = dict.fromkeys(_ALWAYS_SHOWN, NOT_USED)
    params |= {name: value for name, value in results["chosen"].items() if value is not None}
    params["recommended"] = results["recommended"]
    if (objective := objective_of(results)["name"]) != MEAN_ROUGE.describe():
        params["objective"] = objective
    if runner_up and results["chosen"]["threshold"] is None:
        params["threshold"] = f"{NOT_USED} ({runner_up.threshold:.4g} in the best trial with a T)"
        params["removal"] = f"{NOT_USED} ({runner_up.removal:.4g} in the best trial with a T)"
        params["best_with_threshold.trial"] = f"{runner_up.stage} #{runner_up.number}"
        params["best_with_threshold.threshold"] = runner_up.threshold
        params["best_with_threshold.removal"] = runner_up.removal
    return params


def answer_text(
    results: Results,
    runner_up: ThresholdTrial | None,
    decisions: Sequence[Mapping[str, str]] = (),
    whole_report: str | None = None,
) -> str:
    """In Markdown. What was chosen comes first, since MLflow folds a long description.

    `decisions` are those of `auto`. `whole_report` is where the report is, if MLflow's leaves out the quotes.
    """
    choices = _choices(results, runner_up)
    recommendation = f"{_recommendation(results)} {_routing(results)}"
    evidence = "The evidence is in `report.html`, under Artifacts."
    if whole_report:
        evidence += f" That copy holds no text of the corpus; the whole one is `{whole_report}`."
    paragraphs = [
        *([_chosen_by_auto(results), recommendation, choices] if decisions else [choices, recommendation]),
        _ensemble(results),
        "\n".join(f"- {decision['topic']}: {decision['choice']}" for decision in decisions),
        " ".join([*results["warnings"], evidence]),
    ]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph)


def _chosen_by_auto(results: Results) -> str:
    name = results["recommended"]
    lengths = results.get("lengths", {}).get("validation")
    if not lengths:  # an earlier release's results have none
        return f"**`auto` chose `{name}`.**"
    length = lengths["systems"][name]
    return (
        f"**`auto` chose `{name}`**, whose summaries have {length['sentences']:.1f} sentences and "
        f"{length['words']:.0f} words on average."
    )


def _choices(results: Results, runner_up: ThresholdTrial | None) -> str:
    """Those of β, T, the removal and the cutoff that the study made."""
    chosen = results["chosen"]
    choices = {
        "β": chosen["beta"],
        "T": chosen["threshold"],
        "removal": chosen["removal"],
        "cutoff": chosen["cutoff"],
    }
    listed = ", ".join(f"{name} = {value:.4g}" for name, value in choices.items() if value is not None)
    return f"**Chosen on validation: {listed}.** {_why_no_threshold(results, runner_up)}" if listed else ""


def _why_no_threshold(results: Results, runner_up: ThresholdTrial | None) -> str:
    if results["chosen"]["threshold"] is not None:
        return ""
    if results["chosen"]["cutoff"] is None:
        return "This study trains no classifier."
    reason = "The winning classifier predicts the lead's gain, which takes no T."
    if runner_up is None:
        return f"{reason} No trial that used one finished."
    return (
        f"{reason} The best trial that used one is #{runner_up.number} of `{runner_up.stage}`, with "
        f"**T = {runner_up.threshold:.4g}** and **removal = {runner_up.removal:.4g}**; it scored "
        f"{runner_up.score:.2f}."
    )


def _recommendation(results: Results) -> str:
    """As in the report, it is set against the best lead."""
    name, lead = results["recommended"], LEAD_K if LEAD_K in results["systems"] else "lead"
    split = "test" if results["systems"][name]["test"] else "validation"
    score = f"{_mean(results, name):.2f} ({objective_of(results)['name']})"
    text = f"The recommended model is `{name}`, with a score of {score} on {split}"
    if seeds := results["systems"][name].get("seeds"):
        text += f" ({fmean(seeds[split]):.2f} over {len(seeds[split])} seeds)"
    if name in ("lead", lead):
        return f"{text}."
    title = f"the best lead, Lead-{results['lead_k']}," if lead == LEAD_K else "the lead"
    return f"{text}, where {title} has {_mean(results, lead):.2f}."


def _mean(results: Results, system: str) -> float:
    scores = results["systems"][system]["test"] or results["systems"][system]["validation"]
    assert scores is not None
    return scores["mean"]


def _ensemble(results: Results) -> str:
    if not (members := ensemble_members(results)):
        return ""
    listed = ", ".join(f"#{m['trial']} of `{m['stage']}` (weight {m['weight']:g})" for m in members)
    return f"`ensemble` combines {listed}. Its validation score is cross-fitted."


def _routing(results: Results) -> str:
    chosen = results["chosen"]
    return _ROUTING[chosen["routing"]].format(base=chosen["base"]) if chosen["routing"] else ""
