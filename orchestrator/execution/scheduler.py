"""The driver's walk through the stages. An executor asks it for jobs, and tells it what they report."""

import logging
import time
from collections.abc import Callable

from orchestrator.artifacts.manifests import MANIFEST, find_whole, write_manifest
from orchestrator.jobs.base import History, Job, JobResult
from orchestrator.stages.base import DriverStage, Result, Stage, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.tracking.progress import Progress
from search_spaces.schema import Resources
from trainables.errors import RunError

log = logging.getLogger("leadsum")


class StageScheduler:
    def __init__(self, stages: list[Stage], context: StudyContext, progress: Progress) -> None:
        self._stages, self._context, self._progress = stages, context, progress
        self._open: dict[str, StageRun] = {}
        self._begun: dict[str, tuple[str, float]] = {}  # each stage's folder, and when it was opened
        self.running: dict[tuple[str, int], Resources] = {}

    @property
    def needs_workers(self) -> bool:
        return any(isinstance(s, WorkerStage) and s.name not in self._context.done for s in self._stages)

    def advance(self, closing: bool = False) -> None:
        """Do all that needs no worker. The report waits for `closing`, when they have been let go."""
        done, before = self._context.done, -1
        while len(done) > before:
            before = len(done)
            for stage in self._stages:
                is_ready = stage.name not in self._begun and all(need in done for need in stage.needs)
                if is_ready and (closing or not stage.runs_last):
                    self._begin(stage)
                if stage.name in self._open and self._open[stage.name].finished:
                    self._finish(stage.name, self._open.pop(stage.name).close())

    def next_job(self, fits: Callable[[Resources], bool]) -> Job | None:
        if len(self.running) == self._context.study.concurrent_trials:
            return None
        for run in (self._open[stage.name] for stage in self._stages if stage.name in self._open):
            if (wanted := run.wanted()) and fits(wanted):
                job = run.start()
                self.running[job.stage, job.number] = job.resources
                self._progress.progressed(job.stage, run, job.number)
                return job
        return None

    def observe(self, job: Job, history: History) -> bool:
        """Whether the job should go on."""
        run = self._open[job.stage]
        go_on = run.observe(job.number, history)
        self._progress.progressed(job.stage, run, job.number)
        return go_on

    def end(self, job: Job, result: JobResult) -> None:
        if result.trace:
            log.debug("%s", result.trace)
        if result.halts:
            raise RunError(f"{job.stage} had to stop: {result.error} The same command resumes the study.")
        del self.running[job.stage, job.number]
        run = self._open[job.stage]
        run.end(job.number, result)
        self._progress.progressed(job.stage, run, job.number)
        if run.finished:
            self.advance()

    def _begin(self, stage: Stage) -> None:
        storage, folder = self._context.storage, stage.folder(self._context)
        self._begun[stage.name] = folder, time.time()
        if (done := find_whole(storage, folder)) and stage.is_enough(done):
            self._context.done[stage.name] = done
            self._progress.finished(stage.name, done)
        elif isinstance(stage, DriverStage):
            self._progress.opened(stage.name, folder, None)
            self._finish(stage.name, self._compute(stage, folder))
        elif isinstance(stage, WorkerStage):
            storage.delete(f"{folder}/{MANIFEST}")
            self._open[stage.name] = stage.open(self._context, folder)
            self._progress.opened(stage.name, folder, self._open[stage.name])

    def _compute(self, stage: DriverStage, folder: str) -> Result:
        storage = self._context.storage
        storage.delete(folder)
        storage.path(folder).mkdir(parents=True)
        result = stage.run(self._context, storage.path(folder))
        storage.publish(folder)
        return result

    def _finish(self, name: str, result: Result) -> None:
        folder, started = self._begun[name]
        seconds = self._progress.stages[name].seconds
        stage = next(stage for stage in self._stages if stage.name == name)
        self._context.done[name] = write_manifest(
            self._context.storage,
            folder,
            result,
            started=started,
            seconds=seconds,
            version=stage.version,
            settings=stage.resolved_settings(self._context),
        )
        self._progress.finished(name, self._context.done[name])
