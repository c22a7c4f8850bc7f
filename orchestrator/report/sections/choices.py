"""All that was chosen: by `leadsum run auto` before the study, and on validation within it."""

import json
from collections.abc import Iterator

from orchestrator.analysis.decisions import read_decisions
from orchestrator.report.blocks import Block, Cell, Column, Table, shortened
from orchestrator.report.context import ReportContext
from orchestrator.report.searches import Search, searches
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.routing import ROUTED, classifiers
from search_spaces.distributions import Distribution
from trainables.length import MOST_PICKS
from trainables.model_folder import DESCRIPTION, ENSEMBLE
from trainables.settings import Params
from trainables.summarizers.coverage.calibration import fitted_settings
from trainables.wording import counted

Rows = Iterator[list[Cell]]
_STUDY, _FITTED = "The study", "Fitted on validation"


def blocks(report: ReportContext) -> Iterator[Block]:
    yield Table(
        name="chosen",
        title="Every chosen setting",
        caption="None was chosen on the test split. The settings that the study fixed, or left at their "
        "defaults, are under Training.",
        columns=[Column("For"), Column("Setting"), Column("Value", ".4g"), Column("How")],
        rows=[*_of_study(report), *_of_systems(report), *_of_routing(report), *_of_ensemble(report)],
    )
    if decisions := read_decisions(report.outputs.context.storage):
        yield Table(
            name="decisions",
            title="How the study was planned",
            caption="What “leadsum run auto” decided from the corpus, the hardware and the time. A "
            "study file that was edited afterwards may depart from it.",
            columns=[Column("Topic"), Column("Choice"), Column("Reason")],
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
    if study.has_auto_length:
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


def _searched(owner: Cell, search: Search, sampled: Params) -> Rows:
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
