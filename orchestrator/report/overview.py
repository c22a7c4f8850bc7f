"""JOINED: The report's opening: which model to use, what it gains, and whether routing paid.

The table that the page opens on.

The ensemble's members, and what it gains over the best of the single systems.

All that was chosen: by `leadsum run auto` before the study, and on validation within it.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.evaluation.statistics import LEVEL
from orchestrator.report.blocks import (
    COUNT,
    GAIN,
    SCORE,
    SHARE,
    Block,
    Cell,
    Table,
    TableColumn,
    Text,
    shortened,
    signed,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import read_decisions
from orchestrator.report.searches import FinishedSearch, searches
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.routing import ROUTED, classifiers
from orchestrator.storage.results import ComparisonResult, LeaderboardEntry, Score
from orchestrator.wording import shown
from search_spaces.distributions import Distribution
from trainables.errors import counted
from trainables.length import MOST_PICKS
from trainables.model_folder import DESCRIPTION, ENSEMBLE
from trainables.settings import Params
from trainables.summarizers.coverage.decoder import fitted_settings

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


def leaderboard(report: ReportContext) -> Table:
    scores = [
        TableColumn(name, SCORE, split.capitalize())
        for split in report.outputs.splits
        for name in ("Score", "±")
    ]
    return Table(
        name="leaderboard",
        title="Leaderboard",
        caption=_caption(report),
        columns=[
            *(TableColumn("System"), *scores),
            *(TableColumn("Sentences", SHARE, "Length"), TableColumn("Words", SHARE, "Length")),
            *(TableColumn("Training, s", ",.1f"), TableColumn("Documents a second", ",.0f")),
        ],
        rows=[_row(report, entry) for entry in report.results["leaderboard"]],
        strong=report.system(report.results["recommended"]),
    )


def _row(report: ReportContext, entry: LeaderboardEntry) -> list[Cell]:
    scores = [cell for score in (entry["validation"], entry["test"]) if score for cell in _cells(score)]
    return [
        *(report.system(entry["system"]), *scores, entry["sentences"], entry["words"]),
        *(entry["train_seconds"], entry["documents_per_second"]),
    ]


def _cells(score: Score) -> list[Cell]:
    return [score["score"], None if score["high"] is None else score["high"] - score["score"]]


def _caption(report: ReportContext) -> str:
    outputs = report.outputs
    sentences = [
        f"{report.metric_title} with its 95% interval, in the order of validation. The recommended system is "
        "in bold, and under each name is its model’s folder in the study. "
        f"Lengths are on {report.split}. Training is that of the saved model, without the search, "
        "and speed was timed on the prepared validation documents; a dash marks what was not timed."
    ]
    if outputs.ensemble:
        members = counted(len(outputs.ensemble["members"]), "member")
        sentences.append(f"The ensemble has {members}, and its validation score is cross-fitted.")
    if outputs.refitted:
        title = report.system(outputs.refitted).title
        sentences.append(f"The test score of {title} is from after its refit on train and validation.")
    return " ".join(sentences)


_OUTCOMES = {
    "better": "Combining paid.",
    "unclear": "Combining is not shown to pay.",
    "worse": "Combining did not pay.",
}


def ensemble_section(report: ReportContext) -> Iterator[Block]:
    outputs = report.outputs
    if not (ensemble := outputs.ensemble):
        return
    if comparison := report.comparison(ENSEMBLE, outputs.best_single):
        text = (
            f"{_OUTCOMES[verdict(comparison)]} On {report.split}, the ensemble differs from "
            f"{report.system(outputs.best_single).title}, the best single system on validation, by "
            f"{difference(report, comparison)}."
        )
        if outputs.refitted in (ENSEMBLE, outputs.best_single):
            title = report.system(outputs.refitted).title
            text += f" Of the two, only {title} was trained again with the validation documents."
        yield Text(text)
    yield Table(
        name="ensemble",
        title="The ensemble’s members",
        caption=f"Chosen greedily from {counted(ensemble['candidates'], 'trained trial')}, by their outputs "
        "on validation. A member’s score is its own there. The ensemble’s validation score, "
        f"{report.mean(ENSEMBLE, 'validation'):.2f}, is cross-fitted: each of "
        f"{counted(ensemble['folds'], 'fold')} is summarised by members that were chosen on the others, so "
        "that it cannot win by overfitting. The saved members were chosen on all of validation.",
        columns=[
            *(TableColumn("Stage"), TableColumn("Trial", COUNT), TableColumn("Weight", ".3g")),
            *(TableColumn(report.metric_title, SCORE), TableColumn("Values")),
        ],
        rows=[
            [
                *(member["stage"], member["trial"], member["weight"], member["score"]),
                shown(dict(sorted(outputs.trial(member["stage"], member["trial"]).sampled.items()))) or None,
            ]
            for member in ensemble["members"]
        ],
    )


Rows = Iterator[list[Cell]]
_STUDY, _FITTED = "The study", "Fitted on validation"


def choices_section(report: ReportContext) -> Iterator[Block]:
    yield Table(
        name="chosen",
        title="Every chosen setting",
        caption="None was chosen on the test split. The settings that the study fixed, or left at their "
        "defaults, are under Training.",
        columns=[TableColumn("For"), TableColumn("Setting"), TableColumn("Value", ".4g"), TableColumn("How")],
        rows=[*_of_study(report), *_of_systems(report), *_of_routing(report), *_of_ensemble(report)],
    )
    if decisions := read_decisions(report.outputs.context.storage):
        yield Table(
            name="decisions",
            title="How the study was planned",
            caption="What “leadsum run auto” decided from the corpus, the hardware and the time. A "
            "study file that was edited afterwards may depart from it.",
            columns=[TableColumn("Topic"), TableColumn("Choice"), TableColumn("Reason")],
            rows=[[decision["topic"], decision["choice"], decision["reason"]] for decision in decisions],
        )


def _of_study(report: ReportContext) -> Rows:
    study, data, outputs = report.outputs.study, report.results["data"], report.outputs
    how = (
        "No system beats it by more than chance"
        if outputs.assembled.get("note")
        else "The best on validation"
    )
    yield [_STUDY, "recommended", report.results["recommended"], how]
    if study.length.is_auto:
        yield [_STUDY, "sentences", data["sentences"], "From the corpus, for models of a fixed length"]
    if study.max_sentences == "auto":
        yield [_STUDY, "max_sentences", data["max_sentences"], "From the corpus"]
    if outputs.lead_k:
        yield [report.system(LEAD_K), "sentences", outputs.lead_k, f"The best of 1 to {MOST_PICKS}"]


def _of_systems(report: ReportContext) -> Rows:
    context = report.outputs.context
    for search in searches(report.outputs):
        if search.name in report.outputs.study.summarizers():
            system, folder = report.system(search.name), context.models(search.name)[0].model.location
            decoding = context.storage.read_json(f"{folder}/{DESCRIPTION}").get("decoding", {})
            yield from _searched(system, search, search.winner.sampled)
            for name, value in sorted(decoding.items()):
                yield [system, f"decoding.{name}", _value(value), _how_decoded(report, search.name, name)]


def _of_routing(report: ReportContext) -> Rows:
    if not (router := report.outputs.assembled["routers"].get(ROUTED)):
        return
    system, chosen = report.system(ROUTED), report.results["chosen"]
    name, kept = classifiers(report.outputs.context)[router["classifier"]]
    yield [system, "base", chosen["base"], "The system that routing has to beat"]
    yield [system, "late_threshold", chosen["late_threshold"], "The best of the sweep"]
    yield [system, "classifier", router["classifier"], "The one that routes best"]
    yield from _searched(system, next(s for s in searches(report.outputs) if s.name == name), kept.sampled)
    is_fixed = router == report.outputs.assembled["routers"].get(f"{ROUTED}_thesis")
    yield [system, "cutoff", router["cutoff"], "Not fitted: the thesis’s" if is_fixed else _FITTED]
    yield [system, "routing", chosen["routing"], "The best of lead, base and routed"]


def _of_ensemble(report: ReportContext) -> Rows:
    if not (ensemble := report.outputs.ensemble):
        return
    system, how = report.system(ENSEMBLE), f"Greedily, from {counted(ensemble['candidates'], 'trial')}"
    for member in ensemble["members"]:
        yield [system, f"weight of {member['stage']} #{member['trial']}", member["weight"], how]
    if any(_is_coverage(report, member["system"]) for member in ensemble["members"]):  # else it only votes
        for name, value in sorted(ensemble["decoding"].items()):
            yield [system, f"decoding.{name}", _value(value), "The weighted mean of its coverage members’"]


def _searched(owner: Cell, search: FinishedSearch, sampled: Params) -> Rows:
    for name, given in search.space.items():
        if name in sampled:
            how = f"{counted(len(search.scored), 'trial')} in {_range(given)}"
            if sampled == search.winner.sampled and (end := search.edges().get(name)):
                how += f"; on the {end} edge"
            yield [owner, name, _value(sampled[name]), how]


def _how_decoded(report: ReportContext, system: str, setting: str) -> str:
    if not _is_coverage(report, system):
        return _FITTED if setting == "sentences" else "Set by the plug-in"
    fitted = fitted_settings(report.outputs.baselines.asked, report.outputs.objective)
    return _FITTED if setting in fitted else "Not fitted: the default"


def _is_coverage(report: ReportContext, system: str) -> bool:
    return report.outputs.study.summarizers()[system].model == "coverage"


def _range(given: Distribution) -> str:
    if not given.is_range:
        return shortened(f"{{{', '.join(str(_value(option)) for option in given.values)}}}", 120)
    ends = f"{given.values[0]:g} to {given.values[1]:g}"
    return f"{ends}, log scale" if given.loguniform else ends


def _value(value: object) -> Cell:
    """A whole number is shown in full, and what is neither number nor text as a study's file has it."""
    return value if isinstance(value, float | str) else json.dumps(value)
