"""The top of the report: which model to use and what it gains, the leaderboard, and all that was chosen.

The sentences claim only what an interval shows.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.evaluation.statistics import LEVEL
from orchestrator.report.blocks import COUNT, SHARE, Block, Cell, Table, TableColumn, Text, shortened
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import read_decisions
from orchestrator.report.searches import FinishedSearch, finished_search, sampled_text
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.cross_validation import FEWEST_DOCUMENTS
from orchestrator.stages.routing import ROUTED, classifiers
from orchestrator.storage.results import ComparisonResult, LeaderboardEntry
from search_spaces.distributions import Distribution
from trainables.errors import counted
from trainables.length import MOST_PICKS
from trainables.model_folder import DESCRIPTION, ENSEMBLE
from trainables.registry import MODELS
from trainables.settings import Params
from trainables.summarizers.base import Summarizer
from trainables.summarizers.coverage.model import Coverage

Rows = Iterator[list[Cell]]

_PAID = {"better": "paid", "unclear": "is not shown to pay", "worse": "did not pay"}  # by verdict
_STUDY, _FITTED = "The study", "Fitted on validation"


class Answer(NamedTuple):
    headline: str
    paragraphs: list[str]


def answer(report: ReportContext) -> Answer:
    """The headline of the `report`, and the sentences under its leaderboard."""
    name = report.results["recommended"]
    paragraphs = [_gain(report, name), _routing(report), *_encoder_prices(report), _length(report, name)]
    if folds := report.results.get("cross_validation"):
        paragraphs = [_cross_validated_gain(report, folds["system"]), *paragraphs, folds["advice"]]
    if report.split != "test":
        paragraphs.append(
            "The test split has not been scored. Every figure here is on validation, which also chose the "
            "winners and so flatters them."
        )
    return Answer(_headline(report, name), [text for text in paragraphs if text])


def definition(report: ReportContext) -> str:
    """A sentence that says what a score in the `report` is."""
    objective = report.outputs.objective
    if metric := report.outputs.objective_metric:
        return (
            f"Unless it is labelled otherwise, a score is of the study’s objective, {metric}, which is a "
            "plug-in’s metric on its own scale."
        )
    if objective.is_default:
        return "Mean ROUGE is the mean of ROUGE-1, ROUGE-2 and summary-level ROUGE-L F1, from 0 to 100."
    budget = f" within {objective.words} words" if objective.words else ""
    return f"Every score is of the study’s objective, {objective.describe()}{budget}, from 0 to 100."


def _verdict(comparison: ComparisonResult) -> str:
    """By the interval alone. Holm's correction is reported beside it."""
    low, high = comparison["low"], comparison["high"]
    if low is None or high is None or low <= 0 <= high:
        return "unclear"
    return "better" if low > 0 else "worse"


def _headline(report: ReportContext, name: str) -> str:
    title, comparison = report.system(name).title, report.comparison(name, report.baseline)
    lead = "the lead" if report.baseline == "lead" else "the best lead"
    if name in ("lead", report.baseline):
        if report.outputs.assembled.get("note"):
            return f"Use {lead}: no model is shown to beat it on validation."
        return f"Use {lead}: no model scored above it on validation."
    if comparison is None:
        return "No model did better than picking sentences at random."
    folds, pooled = (
        report.results.get("cross_validation"),
        report.comparison(name, report.baseline, "validation"),
    )
    is_telling = folds and folds["documents"] >= FEWEST_DOCUMENTS
    if is_telling and pooled and (_verdict(pooled), _verdict(comparison)) == ("better", "unclear"):
        return (
            f"Use {title}: in cross-validation it beats {lead} by {report.score_text(pooled['difference'])} "
            f"{report.score_name}, which the {report.documents('test')} cannot confirm."
        )
    gain = f"{report.score_text(comparison['difference'])} {report.score_name}"
    return {
        "better": f"Use {title}: it beats {lead} by {gain}.",
        "unclear": f"{title} is the best on validation, but it is not shown to beat {lead}.",
        "worse": f"{title} is the best on validation, but it loses to {lead} on {report.split}.",
    }[_verdict(comparison)]


def _gain(report: ReportContext, name: str) -> str:
    outputs, split, baseline = report.outputs, report.split, report.baseline
    if name in ("lead", "random", baseline):
        name = outputs.best_single
    comparison = report.comparison(name, baseline)
    assert comparison is not None
    score = report.score_text(outputs.means(name, split).mean())
    if (seeds := comparison["seeds"][0]) > 1:
        score += f" over {seeds} seeds"
    lead = f"Lead-{outputs.lead_k}" if baseline == LEAD_K else report.system("lead").title
    text = (
        f"On the {report.documents(split)}, {report.system(name).title} scores {score} and {lead} "
        f"{report.score_text(report.mean(baseline, split))}, a difference of {report.difference(comparison)}."
    )
    if _verdict(comparison) == "better" and comparison["p_holm"] >= LEVEL:
        text += f" The gain does not survive Holm’s correction (p = {comparison['p_holm']:.2f})."
    if outputs.lead_k:
        tried = f", up to {_longest_lead(report)}," if outputs.objective_metric else ""
        text += f" No other number of first sentences{tried} does better on validation."
    how = f"by {report.rouge_name} with" if outputs.objective_metric else "with"
    oracle = report.score_text(report.mean("oracle", split))
    return f"{text} The oracle, which picks {how} the reference in hand, scores {oracle}."


def _cross_validated_gain(report: ReportContext, name: str) -> str:
    comparison = report.comparison(name, report.baseline, "validation")
    if comparison is None or report.split == "validation":
        return ""
    return (
        f"The choice was made on the {report.documents('validation')}, where {report.system(name).title} "
        f"differs from {report.system(report.baseline).title} by {report.difference(comparison)}."
    )


def _longest_lead(report: ReportContext) -> int:
    """The greatest k that was tried for the best Lead-k."""
    return len(report.outputs.assembled.get("lead_k_scores", ())) or MOST_PICKS


def _routing(report: ReportContext) -> str:
    if not (comparison := report.comparison(ROUTED, report.base)):
        return ""
    base, verdict = report.system(report.base).title, _verdict(comparison)
    if (routing := report.results["chosen"]["routing"]) == "routed":
        paid, choice = _PAID[verdict], f"LeadClassifySum came ahead of both {base} and the lead"
    else:
        paid = "did not pay on validation" if verdict == "better" else "did not pay"
        choice = f"{base if routing == 'base' else 'the lead'} alone did at least as well"
    return (
        f"Routing {paid}. On validation, where the choice is made, {choice}. On {report.split}, "
        f"LeadClassifySum differs from {base} by {report.difference(comparison)}."
    )


def _encoder_prices(report: ReportContext) -> Iterator[str]:
    """What each fine-tuned encoder gains over the light model that it was added to, and its speed."""
    speeds = {entry["system"]: entry["documents_per_second"] for entry in report.results["leaderboard"]}
    for name, system in report.outputs.study.systems.items():
        base = system.inputs.get("base", "")
        if system.model != "pretrained_coverage" or not (comparison := report.comparison(name, base)):
            continue
        own, light = speeds.get(name), speeds.get(base)
        price = (
            f" It summarises {own:,.1f} documents a second, against {light:,.0f}." if own and light else ""
        )
        yield (
            f"The pretrained encoder {_PAID[_verdict(comparison)]}. On {report.split}, "
            f"{report.system(name).title} differs from {report.system(base).title} by "
            f"{report.difference(comparison)}.{price}"
        )


def _length(report: ReportContext, name: str) -> str:
    lengths = report.results["lengths"][report.split]
    own, references = lengths["systems"][name], lengths["references"]
    return (
        f"The summaries of {report.system(name).title} have {own['sentences']:.1f} sentences and "
        f"{own['words']:.0f} words on average, and the references {references['sentences']:.1f} and "
        f"{references['words']:.0f}."
    )


def leaderboard(report: ReportContext) -> Table:
    """The table that the `report` opens on."""
    outputs = report.outputs
    others = [metric for metric in outputs.metrics if metric != outputs.objective_metric]
    caption = (
        f"{report.score_title} with its 95% interval, in the order of validation. The recommended system is "
        "in bold, and under each name is its model’s folder in the study. "
        f"Lengths are on {report.split}. Training is that of the saved model, without the search, "
        "and speed was timed on the prepared validation documents; a dash marks what was not timed."
    )
    if outputs.ensemble:
        members = counted(len(outputs.ensemble["members"]), "member")
        caption += f" The ensemble has {members}, and its validation score is cross-fitted."
    if outputs.refitted:
        title = report.system(outputs.refitted).title
        caption += f" The test score of {title} is from after its refit on train and validation."

    def row(entry: LeaderboardEntry) -> list[Cell]:
        cells: list[Cell] = [report.system(entry["system"])]
        for score in filter(None, (entry["validation"], entry["test"])):
            cells += [score["score"], None if score["high"] is None else score["high"] - score["score"]]
        cells += [float(outputs.metric_values(m, entry["system"], report.split)[0].mean()) for m in others]
        cells += [entry["sentences"], entry["words"], entry["train_seconds"], entry["documents_per_second"]]
        return cells

    return Table(
        name="leaderboard",
        title="Leaderboard",
        caption=caption,
        columns=[
            TableColumn("System"),
            *(report.score_column(name, s.capitalize()) for s in outputs.splits for name in ("Score", "±")),
            *(report.score_column(metric, report.split.capitalize(), metric) for metric in others),
            *(TableColumn("Sentences", SHARE, "Length"), TableColumn("Words", SHARE, "Length")),
            *(TableColumn("Training, s", ",.1f"), TableColumn("Documents a second", ",.0f")),
        ],
        rows=[row(entry) for entry in report.results["leaderboard"]],
        strong=report.recommended,
    )


def ensemble_section(report: ReportContext) -> Iterator[Block]:
    """The ensemble's members, and what it gains over the best of the single systems."""
    outputs = report.outputs
    if not (ensemble := outputs.ensemble):
        return
    if comparison := report.comparison(ENSEMBLE, outputs.best_single):
        text = (
            f"Combining {_PAID[_verdict(comparison)]}. On {report.split}, the ensemble differs from "
            f"{report.system(outputs.best_single).title}, the best single system on validation, by "
            f"{report.difference(comparison)}."
        )
        if outputs.refitted in (ENSEMBLE, outputs.best_single):
            title = report.system(outputs.refitted).title
            text += f" Of the two, only {title} was trained again with the validation documents."
        yield Text(text)
    members = [(m, outputs.context.trials(m["stage"])[m["trial"]]) for m in ensemble["members"]]
    yield Table(
        name="ensemble",
        title="The ensemble’s members",
        caption=f"Chosen greedily from {counted(ensemble['candidates'], 'trained trial')}, by their outputs "
        "on validation. A member’s score is its own there. The ensemble’s validation score, "
        f"{report.score_text(report.mean(ENSEMBLE, 'validation'))}, is cross-fitted: each of "
        f"{counted(ensemble['folds'], 'fold')} is summarised by members that were chosen on the others, so "
        "that it cannot win by overfitting. The saved members were chosen on all of validation.",
        columns=[
            *(TableColumn("Stage"), TableColumn("Trial", COUNT), TableColumn("Weight", ".3g")),
            *(report.score_column(report.score_title), TableColumn("Values")),
        ],
        rows=[[m["stage"], m["trial"], m["weight"], m["score"], sampled_text(trial)] for m, trial in members],
    )


def choices_section(report: ReportContext) -> Iterator[Block]:
    """All that was chosen: on validation within the study, and by `leadsum run auto` before it."""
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
    is_preferred = "note" in outputs.assembled
    how = "No system beats it by more than chance" if is_preferred else "The best on validation"
    yield [_STUDY, "recommended", report.results["recommended"], how]
    if study.length.is_auto:
        yield [_STUDY, "sentences", data["sentences"], "From the corpus, for models of a fixed length"]
    if study.max_sentences == "auto":
        yield [_STUDY, "max_sentences", data["max_sentences"], "From the corpus"]
    if outputs.lead_k:
        yield [
            report.system(LEAD_K),
            "sentences",
            outputs.lead_k,
            f"The best of 1 to {_longest_lead(report)}",
        ]


def _of_systems(report: ReportContext) -> Rows:
    outputs, context = report.outputs, report.outputs.context
    fitted = f"{_FITTED}, by {report.rouge_name}" if outputs.objective_metric else _FITTED
    for name, spec in outputs.study.summarizers().items():
        system, search = report.system(name), finished_search(outputs, name)
        yield from _searched(system, search, search.winner.sampled)
        model = MODELS[spec.model] if MODELS.is_built_in(spec.model) else Summarizer  # no plug-in is run here
        is_fitted = model.fitted_settings(outputs.baselines.asked, outputs.objective)
        how = {setting: fitted if yes else "Not fitted: the default" for setting, yes in is_fitted.items()}
        stored = context.storage.read_json(f"{context.models(name)[0].model.location}/{DESCRIPTION}")
        for setting, value in sorted(stored.get("decoding", {}).items()):
            if outputs.study.cross_validation:
                how[setting] = "Not fitted: the default"
            yield [system, f"decoding.{setting}", _value(value), how.get(setting, "Set by the plug-in")]


def _of_routing(report: ReportContext) -> Rows:
    routers = report.outputs.assembled["routers"]
    if not (router := routers.get(ROUTED)):
        return
    system, chosen = report.system(ROUTED), report.results["chosen"]
    kept = classifiers(report.outputs.context)[router["classifier"]]
    yield [system, "base", chosen["base"], "The system that routing has to beat"]
    yield [system, "late_threshold", chosen["late_threshold"], "The best of the sweep"]
    yield [system, "classifier", router["classifier"], "The one that routes best"]
    yield from _searched(system, finished_search(report.outputs, kept.system), kept.sampled)
    is_fixed = router == routers.get(f"{ROUTED}_thesis")
    yield [system, "cutoff", router["cutoff"], "Not fitted: the thesis’s" if is_fixed else _FITTED]
    yield [system, "routing", chosen["routing"], "The best of lead, base and routed"]


def _of_ensemble(report: ReportContext) -> Rows:
    if not (ensemble := report.outputs.ensemble):
        return
    system, how = report.system(ENSEMBLE), f"Greedily, from {counted(ensemble['candidates'], 'trial')}"
    for member in ensemble["members"]:
        yield [system, f"weight of {member['stage']} #{member['trial']}", member["weight"], how]
    models = [MODELS[report.outputs.study.systems[member["system"]].model] for member in ensemble["members"]]
    if any(issubclass(model, Coverage) for model in models):  # or else it counts votes, with no decoder
        for name, value in sorted(ensemble["decoding"].items()):
            yield [system, f"decoding.{name}", _value(value), "The weighted mean of its coverage members’"]


def _searched(owner: Cell, search: FinishedSearch, sampled: Params) -> Rows:
    for name, given in search.space.items():
        if name in sampled:
            how = f"{counted(len(search.scored), 'trial')} in {_range(given)}"
            if sampled == search.winner.sampled and (end := search.edges().get(name)):
                how += f"; on the {end} edge"
            yield [owner, name, _value(sampled[name]), how]


def _range(given: Distribution) -> str:
    if not given.is_range:
        return shortened(f"{{{', '.join(str(_value(option)) for option in given.values)}}}", 120)
    ends = f"{given.values[0]:g} to {given.values[1]:g}"
    return f"{ends}, log scale" if given.loguniform else ends


def _value(value: object) -> Cell:
    """A whole number is shown in full, and what is neither number nor text as a study's file has it."""
    return value if isinstance(value, float | str) else json.dumps(value)
