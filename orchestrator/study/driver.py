"""JOINED: The end of a run: the models, the predictions, the report and `results.json` go to the study's top.

One run of a study, from its lock to its results.
"""

import functools
import logging

import loky

from orchestrator.report.card import write_model_card
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.costs import Sizes
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import Storage
from orchestrator.storage.corpora import warn_of_copies, warn_of_skipped, warn_of_unread
from orchestrator.storage.manifests import code_digest
from orchestrator.storage.results import RESULTS, PartialResults, Results, StageRecord
from orchestrator.storage.study_folder import Export, StudyDescription, describe, update_exports
from orchestrator.study.plan import StudyPlan, copy_files
from orchestrator.study.scheduler import Executor, StageScheduler
from orchestrator.study.training_documents import RECORD, write_records
from orchestrator.timing.budget import TimeBudget
from orchestrator.timing.estimates import estimate
from orchestrator.tracking.display import display
from orchestrator.tracking.mlflow.logger import MlflowLogger
from orchestrator.tracking.mlflow.moved import make_servable
from orchestrator.tracking.mlflow.tracker import Tracker
from orchestrator.tracking.optuna_logger import logging_to_optuna
from orchestrator.tracking.progress import Progress, StageState, keeping_status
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
            write_model_card(storage.fetch(folder), system, results, context.study.data)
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


log = logging.getLogger("leadsum")


class Driver:
    def __init__(
        self,
        plan: StudyPlan,
        storage: Storage,
        description: StudyDescription,
        revisions: dict[str, str],
        executor: Executor,
        began: float,
    ) -> None:
        """`began` is when the run's time started, in seconds since the epoch."""
        self._plan, self._description, self._executor = plan, description, executor
        copies = copy_files(storage, revisions)
        worker = WorkerContext(storage=storage, plugins=plan.plugins, revisions=revisions, copies=copies)
        worker.trust_plugins()
        self._context = StudyContext(study=plan.study, worker=worker, mapper=executor.mapper)
        states = {s.name: StageState(name=s.name, planned=s.planned_trials) for s in plan.stages}
        self._progress = Progress(states, parallelism=loky.cpu_count(), listeners=[self])
        if plan.study.seconds:
            self._progress.deadline = began + plan.study.seconds
        self._scheduler = StageScheduler(plan.stages, self._context, self._progress)
        executor.report_to(self._progress)

    def drive(self, tracking_uri: str | None) -> Results | PartialResults:
        study, storage, progress = self._context.study, self._context.storage, self._progress
        title = f"{study.name}, on synthetic data" if self._plan.source is None else study.name
        log.info("Study %s, in %s", title, storage.location)
        experiment = study.tracking.experiment or study.name
        tracker = Tracker(storage, study_id=self._description["id"], experiment=experiment, uri=tracking_uri)
        with keeping_status(storage, progress), display(progress, title), tracker:
            progress.listeners.append(logger := MlflowLogger(tracker, self._context))
            try:
                with logging_to_optuna(storage, self._plan.stages, progress):
                    results = self._run_stages()
            except BaseException as error:
                logger.close("FAILED" if isinstance(error, Exception) else "KILLED")
                raise
            logger.close("FINISHED", results)
        if results is None:
            return PartialResults(study=study.name, stages=self._stage_records())
        return results

    def _run_stages(self) -> Results | None:
        context, scheduler = self._context, self._scheduler
        scheduler.advance()
        if scheduler.needs_workers:
            self._executor.execute(scheduler)
        self._executor.close()
        scheduler.advance(closing=True)
        _warn_of_other_code(context)
        if not context.has(Kind.REPORT):
            return None
        results: Results = context.manifest(Kind.REPORT).result.copy()
        results["stages"] = self._stage_records()
        export(context, self._description, results, self._plan.source)
        return results

    def _stage_records(self) -> dict[str, StageRecord]:
        return {name: stage.record() for name, stage in self._progress.stages.items()}

    def stage_changed(self, stage: StageState) -> None:
        """Once the corpus is known, so is the size of the work."""
        if stage.kind is not Kind.PREPARE or stage.done is None:
            return
        prepared, study = self._context.prepared, self._context.study
        corpus = self._context.corpus()
        sizes = Sizes.of_corpus(corpus)
        for planned in self._plan.stages[1:]:
            self._progress.stages[planned.name].estimate = estimate(
                planned, study, self._plan.spaces, sizes
            ).seconds
        if deadline := self._progress.deadline:
            self._scheduler.budget = TimeBudget(
                self._plan, sizes, self._progress, deadline, self._executor.slots
            )
        warn_of_skipped(prepared["skipped"])
        carved = f" (seeded splits for {', '.join(prepared['carved'])})" if prepared["carved"] else ""
        log.info(
            "Documents: %s%s",
            ", ".join(f"{n:,} {split}" for split, n in prepared["documents"].items()),
            carved,
        )
        warn_of_copies(corpus)
        warn_of_unread(corpus)

    def trial_changed(self, stage: StageState, trial: object) -> None:
        pass


def _warn_of_other_code(context: StudyContext) -> None:
    """A key cannot tell that leadsum was upgraded or edited, so the user is told what was kept."""
    if kept := [name for name, manifest in context.done.items() if manifest.code != code_digest()]:
        log.warning(
            "Other code than this leadsum's made these stages, and they were kept: %s. "
            "To make one again, delete its folder in %s/stages.",
            ", ".join(kept),
            context.storage.location,
        )
