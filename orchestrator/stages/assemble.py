"""`assemble`: every choice that is left, made on validation. Nothing after it chooses anything."""

import functools
import shutil
from pathlib import Path
from typing import NotRequired, TypedDict

from orchestrator.stages.base import DriverStage
from orchestrator.stages.baselines import LEAD_K, LEXRANK, ORACLES, Baselines
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel
from orchestrator.stages.ensemble import EnsembleResult, ensemble_result
from orchestrator.stages.jobs import artifact_key
from orchestrator.stages.routing import ROUTED, Router, choose_routers, classifiers, routed, sweep_result
from orchestrator.storage.results import Chosen
from orchestrator.storage.study_folder import Export
from orchestrator.wording import score_text
from trainables.length import Length
from trainables.model_folder import ENSEMBLE, describe_model, length_fields
from trainables.rouge.scores import is_clear_gain
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs

_Systems = dict[str, list[Outputs]]  # by system, the validation outputs of each seed


class RouterRecord(TypedDict):
    classifier: str  # a label of `stages.routing.classifiers`
    cutoff: float


class AssembleResult(TypedDict):
    seeds: dict[str, int]  # by system, in the order in which they are shown
    routers: dict[str, RouterRecord]
    chosen: Chosen
    recommended: str
    lead_k: NotRequired[int | None]  # None where the study has a system of its own by that name
    lead_k_scores: NotRequired[list[float]]  # of each k that was tried, where the objective is a metric
    ensemble: NotRequired[EnsembleResult]
    note: NotRequired[str]  # why the lead is recommended, where another system scores higher


def assemble_result(context: StudyContext) -> AssembleResult:
    """What the finished stage `assemble` chose."""
    return context.done["assemble"].result


class Assemble(DriverStage):
    """Writes `systems/<system>/<seed>.safetensors`, and `models/<system>/` for those that no trial saved."""

    name = "assemble"
    version = 3
    accepted_versions = (2, 1)  # which have no `lexrank`, and 1 no `lead_k`, but whose test scores stand
    after_training = True

    def inputs(self, context: StudyContext) -> object:
        study = context.study
        summarizers = [
            [name, [m.key() for m in context.models(name)], [*map(artifact_key, context.validation(name))]]
            for name in study.summarizers()
        ]
        assembly = None
        if study.assembly:
            found = {label: [kept.system, kept.key()] for label, kept in classifiers(context).items()}
            assembly = [study.assembly.base, sweep_result(context), found]
        inputs = [context.objective_data().key(), study.seed, summarizers, assembly]
        if study.length.is_auto or study.words:
            inputs.append({"auto_length": study.length.is_auto, "words": study.words})
        if study.ensemble:
            inputs.append({"ensemble": artifact_key(context.done["ensemble"].stored())})
        if study.prefer_lead:
            inputs.append({"prefer_lead": True})
        return inputs

    def cost(self, costs: CostModel) -> Cost:
        return Cost(costs.baseline_seconds(costs.sizes.validation))

    def exports(self, context: StudyContext) -> dict[str, Export]:
        manifest = context.done[self.name]
        names = sorted({file.split("/")[1] for file in manifest.files_in("models")})
        return {f"models/{name}": Export(manifest, f"models/{name}") for name in names}

    def run(self, context: StudyContext, folder: Path) -> AssembleResult:
        study, validation, baselines = context.study, context.split("validation"), Baselines.of(context)
        add_metric = functools.partial(context.objective_data().add_metric, context.worker)
        lead_k, lead_k_scores = None, []
        if LEAD_K not in study.systems and LEAD_K not in study.imports:
            if study.objective.metric:
                lead_k_scores = baselines.lead_k_scores(validation, add_metric)
                lead_k = 1 + lead_k_scores.index(max(lead_k_scores))
            else:
                lead_k = baselines.choose_lead_k(validation)
        systems = {name: [add_metric(own)] for name, own in baselines.outputs(validation, lead_k).items()}
        if LEXRANK not in study.systems and LEXRANK not in study.imports:
            systems[LEXRANK] = [add_metric(baselines.lexrank(validation))]
        systems |= {name: [*map(context.outputs, context.validation(name))] for name in study.summarizers()}
        if study.ensemble:
            systems[ENSEMBLE] = [context.outputs(context.done["ensemble"].stored(VALIDATION_OUTPUTS))]
        routers: dict[str, Router] = {}
        if study.assembly:
            lead, late = add_metric(baselines.routed_lead(validation)), systems["late"][0]
            routers = choose_routers(context, lead.scores.mean - late.scores.mean)
            systems |= {name: [routed(lead, late, router.routes)] for name, router in routers.items()}
            early = validation.proportion >= sweep_result(context)["threshold"]
            systems["oracle_classifier"] = [routed(lead, late, early)]
        systems["oracle"] = [baselines.oracle(validation)]
        _save_outputs(systems, folder / "systems")
        _save_models(context, baselines, lead_k, routers, folder / "models")
        means = {
            name: float(seeds[0].scores.mean.mean()) for name, seeds in systems.items() if name not in ORACLES
        }
        result = AssembleResult(
            seeds={name: len(seeds) for name, seeds in systems.items()},
            routers={
                name: RouterRecord(classifier=r.classifier, cutoff=r.cutoff) for name, r in routers.items()
            },
            chosen=_chosen(context, means, routers.get(ROUTED)),
            recommended=max(means, key=means.__getitem__),  # of equals, the first, which is the simpler
            lead_k=lead_k,
        )
        if lead_k_scores:
            result["lead_k_scores"] = lead_k_scores
        if study.ensemble:
            result["ensemble"] = ensemble_result(context)
        if study.prefer_lead:
            _prefer_lead(result, systems, means)
        return result


def _prefer_lead(result: AssembleResult, systems: _Systems, means: dict[str, float]) -> None:
    """The best of many trials is partly the luckiest, so a small gain over the lead may be none."""
    best, lead = result["recommended"], "lead"
    if result["lead_k"] and means[LEAD_K] > means[lead]:
        lead = LEAD_K
    if best != lead and not is_clear_gain(systems[best][0].scores.mean - systems[lead][0].scores.mean):
        result["recommended"], gain = lead, means[best] - means[lead]
        ahead = f"{gain:.2f}" if systems[best][0].scores.metric is None else score_text(gain)
        result["note"] = (
            f"{lead} is recommended, since no system clearly beats it on validation: "
            f"{best} is {ahead} ahead, which is within chance."
        )


def _chosen(context: StudyContext, means: dict[str, float], router: Router | None) -> Chosen:
    """The choices that the thesis reports. All but β are None in a study without LeadClassifySum."""
    base = threshold = routing = None
    params = classifiers(context)[router.classifier].params if router else {}
    if assembly := context.study.assembly:
        base, threshold = context.best_of(assembly.base), sweep_result(context)["threshold"]
        rivals = {"lead": means["lead"], "base": means[base], "routed": means[ROUTED]}
        routing = max(rivals, key=rivals.__getitem__)
    return Chosen(
        beta=_chosen_beta(context, means, base),
        late_threshold=threshold,
        threshold=params.get("threshold"),
        removal=params.get("removal"),
        routing=routing,
        cutoff=router.cutoff if router else None,
        base=base,
        target=params.get("target"),
    )


def _chosen_beta(context: StudyContext, means: dict[str, float], base: str | None) -> float | None:
    """The base's β; else that of the best system with a KL loss; else that of the best with any β."""
    settings = {name: context.models(name)[0].params for name in context.study.systems}
    with_beta = [name for name, params in settings.items() if "beta" in params]
    if not with_beta:
        return None
    source = max(with_beta, key=lambda s: (s == base, settings[s].get("regularizer") == "kl", means[s]))
    return settings[source]["beta"]


def _save_outputs(systems: _Systems, folder: Path) -> None:
    for name, seeds in systems.items():
        (folder / name).mkdir(parents=True)
        for seed, outputs in enumerate(seeds):
            (folder / name / f"{seed}.safetensors").write_bytes(outputs.to_bytes())


def _save_models(
    context: StudyContext, baselines: Baselines, lead_k: int | None, routers: dict[str, Router], folder: Path
) -> None:
    """Write the model folders of the baselines and the routers, which no trial has saved."""
    corpus = context.corpus()

    def describe(name: str, model: str, length: Length, **more: float) -> None:
        describe_model(
            folder / name,
            model,
            length.sentences or corpus.sentences,
            corpus.max_sentences,
            corpus.tokenizer,
            **length_fields(length),
            **more,
        )

    describe("lead", "lead", baselines.lead_length)
    if lead_k:
        describe(LEAD_K, "lead", Length(lead_k, baselines.asked.words))
    if LEXRANK not in context.study.systems and LEXRANK not in context.study.imports:
        describe(LEXRANK, "lexrank", baselines.asked)
    describe("random", "random", baselines.asked, seed=baselines.seed)
    for name, router in routers.items():
        parts = {"classifier": classifiers(context)[router.classifier], "late": context.models("late")[0]}
        for role, trained in parts.items():
            shutil.copytree(context.storage.fetch(trained.model.location), folder / name / role)
        describe(name, ROUTED, baselines.asked, cutoff=router.cutoff)
