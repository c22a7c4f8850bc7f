"""The end of a run: the models, the predictions, the report and `results.json` go to the study's top."""

import functools

from orchestrator.analysis.cards import card_facts
from orchestrator.analysis.evaluation.training import RECORD, write_records
from orchestrator.artifacts.exports import Export, update_exports
from orchestrator.artifacts.results import RESULTS, Results
from orchestrator.artifacts.study_folder import StudyDescription, describe
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.tracking.mlflow import make_servable
from trainables.inference.card import write_model_card
from trainables.model_folder import CARD, ENSEMBLE


def export(
    context: StudyContext, description: StudyDescription, results: Results, source: str | None
) -> None:
    """`source` is the study's data, on this machine."""
    save = functools.partial(describe, context.storage, description, context.study)
    update_exports(context.storage, _wanted(context), description, save)
    is_new = description["stages"].get(Kind.REPORT) != context.manifest(Kind.REPORT).folder
    _write_cards(context, results, is_new)
    models = [name.removeprefix("models/") for name in description["exported"] if name.startswith("models/")]
    if is_new or not all(context.storage.exists(f"models/{name}/{RECORD}") for name in models):
        write_records(context, source, models)
    for name in models:
        make_servable(context.storage, f"models/{name}")
    context.storage.write_json(RESULTS, results)
    description["stages"] = {name: manifest.folder for name, manifest in context.done.items()}
    save()


def _write_cards(context: StudyContext, results: Results, is_new: bool) -> None:
    """A user may edit a card, so it is replaced only when there are new results."""
    storage = context.storage
    for system in results["systems"]:
        folder = f"models/{system}"
        if storage.exists(folder) and (is_new or not storage.exists(f"{folder}/{CARD}")):
            write_model_card(storage.fetch(folder), card_facts(context.study, results, system))
            storage.publish(folder)


def _wanted(context: StudyContext) -> dict[str, Export]:
    wanted = {}
    for name in context.study.summarizers():
        manifest = context.manifest(Kind.SEARCH if context.saves_winner(name) else Kind.TRAIN, name)
        location = context.models(name)[0].model.location
        wanted[f"models/{name}"] = Export(manifest, location.removeprefix(f"{manifest.folder}/"))
    if context.study.ensemble:
        wanted[f"models/{ENSEMBLE}"] = Export(context.manifest(Kind.ENSEMBLE), "model")
    if context.refitted:
        wanted[f"models/{context.refitted}"] = Export(context.manifest(Kind.REFIT), "model")
    assembled, report = context.manifest(Kind.ASSEMBLE), context.manifest(Kind.REPORT)
    for name in sorted({file.split("/")[1] for file in assembled.files_in("models")}):
        wanted[f"models/{name}"] = Export(assembled, f"models/{name}")
    for name in sorted({file.split("/")[0] for file in report.files}):
        wanted[name] = Export(report, name)
    if context.has(Kind.TEST):
        for name in ("predictions", "references.jsonl"):
            wanted[name] = Export(context.manifest(Kind.TEST), name)
    return wanted
