"""One run of a study, from its lock to its results."""

import logging

import loky

from orchestrator.artifacts.code import code_digest
from orchestrator.artifacts.results import PartialResults, Results, StageRecord
from orchestrator.artifacts.study_folder import StudyDescription
from orchestrator.data.fingerprint import warn_of_copies, warn_of_skipped, warn_of_unread
from orchestrator.execution.budget import TimeBudget
from orchestrator.execution.executors import Executor
from orchestrator.execution.exporting import export
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.context import WorkerContext
from orchestrator.planning.costs import estimate
from orchestrator.planning.revisions import copy_files
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.storage import Storage
from orchestrator.tracking.display import display
from orchestrator.tracking.mlflow import Tracker
from orchestrator.tracking.mlflow_logger import MlflowLogger
from orchestrator.tracking.optuna_logger import logging_to_optuna
from orchestrator.tracking.progress import Progress, StageState
from orchestrator.tracking.status import keeping_status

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
