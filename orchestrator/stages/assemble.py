"""`assemble`: every choice that is left, made on validation. Nothing after it chooses anything."""

import shutil
from pathlib import Path

from orchestrator.stages.base import DriverStage, Result
from orchestrator.stages.baselines import ORACLES, baselines
from orchestrator.stages.context import StudyContext
from orchestrator.stages.keys import artifact_key, data_key, model_key
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import ROUTED, Router, choose_routers, classifiers, routed
from trainables.model_folder import describe_model
from trainables.training.outputs import Outputs

Systems = dict[str, list[Outputs]]  # for each seed


class Assemble(DriverStage):
    """Writes `systems/<system>/<seed>.safetensors`, and `models/<system>/` for those that no trial saved."""

    kind = Kind.ASSEMBLE

    def inputs(self, context: StudyContext) -> object:
        study = context.study
        summarizers = [
            [name, [*map(model_key, context.models(name))], [*map(artifact_key, context.validation(name))]]
            for name in study.summarizers()
        ]
        assembly = None
        if study.assembly:
            found = {label: [c.search, model_key(c.kept)] for label, c in classifiers(context).items()}
            assembly = [study.assembly.base, context.swept, found]
        return [data_key(context.data("validation")), study.seed, summarizers, assembly]

    def run(self, context: StudyContext, folder: Path) -> Result:
        study, validation = context.study, context.split("validation")
        untrained = baselines(validation, context.corpus().sentences, study.seed)
        systems: Systems = {"lead": [untrained["lead"]], "random": [untrained["random"]]}
        systems |= {name: [*map(context.outputs, context.validation(name))] for name in study.summarizers()}
        routers: dict[str, Router] = {}
        if study.assembly:
            lead, late = untrained["lead"], systems["late"][0]
            routers = choose_routers(context, lead.scores.mean - late.scores.mean)
            systems |= {name: [routed(lead, late, router.routes)] for name, router in routers.items()}
            early = validation.proportion >= context.swept["threshold"]
            systems["oracle_classifier"] = [routed(lead, late, early)]
        systems["oracle"] = [untrained["oracle"]]
        for name, seeds in systems.items():
            (folder / "systems" / name).mkdir(parents=True)
            for seed, outputs in enumerate(seeds):
                (folder / "systems" / name / f"{seed}.safetensors").write_bytes(outputs.to_bytes())
        _save_models(context, routers, folder / "models")
        means = {
            name: float(seeds[0].scores.mean.mean()) for name, seeds in systems.items() if name not in ORACLES
        }
        return {
            "seeds": {name: len(seeds) for name, seeds in systems.items()},
            "routers": {
                name: {"classifier": r.classifier, "cutoff": r.cutoff} for name, r in routers.items()
            },
            "chosen": _chosen(context, means, routers.get(ROUTED)),
            "recommended": max(means, key=means.__getitem__),  # of equals, the first, which is the simpler
        }


def _chosen(context: StudyContext, means: dict[str, float], router: Router | None) -> dict:
    study = context.study
    chosen = dict.fromkeys(
        ("beta", "late_threshold", "threshold", "removal", "routing", "cutoff", "base", "target")
    )
    if study.assembly and router:
        base, params = (
            context.best_of(study.assembly.base),
            classifiers(context)[router.classifier].kept.params,
        )
        rivals = {"lead": means["lead"], "base": means[base], "routed": means[ROUTED]}
        chosen |= {name: params.get(name) for name in ("threshold", "removal", "target")}
        chosen |= {"late_threshold": context.swept["threshold"], "cutoff": router.cutoff}
        chosen |= {"base": base, "routing": max(rivals, key=rivals.__getitem__)}
    settings = {name: context.models(name)[0].params for name in study.systems}
    if with_beta := [name for name, params in settings.items() if "beta" in params]:
        source = max(
            with_beta, key=lambda s: (s == chosen["base"], settings[s].get("regularizer") == "kl", means[s])
        )
        chosen["beta"] = settings[source]["beta"]
    return chosen


def _save_models(context: StudyContext, routers: dict[str, Router], folder: Path) -> None:
    study = context.study
    corpus = context.corpus()
    reading = (corpus.sentences, corpus.max_sentences, corpus.tokenizer)
    describe_model(folder / "lead", "lead", *reading)
    describe_model(folder / "random", "random", *reading, seed=study.seed)
    for name, router in routers.items():
        parts = {
            "classifier": classifiers(context)[router.classifier].kept,
            "late": context.models("late")[0],
        }
        for role, kept in parts.items():
            shutil.copytree(context.storage.fetch(kept.model.location), folder / name / role)
        describe_model(folder / name, ROUTED, *reading, cutoff=router.cutoff)
