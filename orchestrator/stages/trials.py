"""What the stages that train have in common: a ledger of trials, and the models worth keeping."""

import time
from abc import abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from orchestrator.artifacts.manifests import Manifest
from orchestrator.jobs.base import History, Job, JobResult
from orchestrator.jobs.training import Task, TrainingJob
from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from search_spaces.components import complete
from search_spaces.schema import Resources
from search_spaces.spaces import Space
from trainables.errors import RunError


class Proposer(Protocol):
    def ask(self, number: int) -> dict[str, Any]: ...
    def should_stop(self, trial: Trial) -> bool: ...
    def tell(self, trial: Trial) -> None: ...


@dataclass(frozen=True, kw_only=True)
class TrialStage(WorkerStage):
    system: str
    space: Space
    count: int
    parallel: int | None = None

    @abstractmethod
    def task(self, context: StudyContext, number: int) -> Task: ...

    @abstractmethod
    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer: ...

    @abstractmethod
    def seed(self, context: StudyContext, sampled: dict[str, Any], earlier: list[Trial]) -> int: ...

    @abstractmethod
    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """Of the trials that have a model. One that is left out must never be wanted again."""

    def params(self, context: StudyContext, sampled: dict[str, Any]) -> dict[str, Any]:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]))

    def on_failure(self, trial: Trial) -> None:
        """Raise to stop the study. The trial then stays open, and the next run takes it up."""

    def summary(self) -> Result:
        return {}

    def is_enough(self, done: Manifest) -> bool:
        return len(done.result["trials"]) >= self.count

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return TrialRun(self, context, folder)


class TrialRun(StageRun):
    trials: list[Trial]

    def __init__(self, stage: TrialStage, context: StudyContext, folder: str) -> None:
        self._stage, self._context, self._folder = stage, context, folder
        self._ledger = Ledger(context.storage, folder)
        self.trials = self._ledger.read()
        self._proposer = stage.proposer(context, self.trials)
        self._resumable = [trial for trial in self.trials if trial.state == "running"]
        self._running: set[int] = set()
        self._kept = stage.to_keep([trial for trial in self.trials if trial.has_model])

    @property
    def share_done(self) -> float:
        return sum(trial.share_done for trial in self.trials) / max(self._stage.count, len(self.trials))

    @property
    def finished(self) -> bool:
        return len(self.trials) >= self._stage.count and not self._running and not self._resumable

    def wanted(self) -> Resources | None:
        more = self._resumable or len(self.trials) < self._stage.count
        has_room = self._stage.parallel is None or len(self._running) < self._stage.parallel
        return self._context.study.resources_of(self._stage.system) if more and has_room else None

    def start(self) -> Job:
        stage, context = self._stage, self._context
        trial = self._resumable.pop(0) if self._resumable else self._propose()
        self._running.add(trial.number)
        return TrainingJob(
            worker=context.worker,
            stage=stage.name,
            number=trial.number,
            location=self._location(trial),
            resources=context.study.resources_of(stage.system),
            task=stage.task(context, trial.number),
            params=stage.params(context, trial.sampled),
            seed=trial.seed,
        )

    def observe(self, number: int, history: History) -> bool:
        self.trials[number].history = history
        return not self._proposer.should_stop(self.trials[number])

    def end(self, number: int, report: JobResult) -> None:
        trial = self.trials[number]
        trial.error, trial.trace = report.error, report.trace
        if report.error:
            self._stage.on_failure(trial)
        trial.state = "failed" if report.error else "complete" if trial.share_done == 1 else "pruned"
        trial.ended = time.time()
        self._ledger.append(trial)
        self._proposer.tell(trial)
        self._running.remove(number)
        rivals = sorted([*self._kept, trial], key=lambda rival: rival.number)
        self._kept = self._stage.to_keep([rival for rival in rivals if rival.has_model])
        for rival in rivals:
            self._tidy(rival)

    def close(self) -> Result:
        if not self._kept:
            self._context.storage.delete(self._folder)  # so that the next run tries again
            raise RunError(f"Every trial of {self._stage.name} failed. The first: {self.trials[0].error}")
        left = {name.split("/")[0] for name in self._names_in(f"{self._folder}/trials")}
        for number in left:  # an earlier driver may have died before it tidied up
            self._tidy(self.trials[int(number)])
        kept = [self._entry(trial) for trial in self._kept]
        trials, space = [*map(asdict, self.trials)], self._stage.space.describe()
        return {
            "system": self._stage.system,
            "space": space,
            "trials": trials,
            "kept": kept,
        } | self._stage.summary()

    def _propose(self) -> Trial:
        stage, context, number = self._stage, self._context, len(self.trials)
        sampled = self._proposer.ask(number)
        seed, params = stage.seed(context, sampled, self.trials), stage.params(context, sampled)
        self.trials.append(
            Trial(number=number, sampled=sampled, params=params, seed=seed, started=time.time())
        )
        self._ledger.append(self.trials[-1])
        return self.trials[-1]

    def _entry(self, trial: Trial) -> Result:
        params = complete(self._stage.space.model, trial.params)[0]
        facts = {"trial": trial.number, "round": trial.best_round, "score": trial.score}
        return facts | {"sampled": trial.sampled, "params": params}

    def _tidy(self, trial: Trial) -> None:
        """An ended trial needs no checkpoint, and a beaten one no model."""
        storage, location = self._context.storage, self._location(trial)
        if trial not in self._kept:
            storage.delete(location)
            return
        storage.delete(f"{location}/checkpoints")
        wanted = {trial.best_round, *[1] * self._stage.task(self._context, trial.number).keep_first}
        for number in {int(name.split("/")[0]) for name in self._names_in(f"{location}/rounds")} - wanted:
            storage.delete(f"{location}/rounds/{number}")

    def _names_in(self, folder: str) -> list[str]:
        return [name.removeprefix(f"{folder}/") for name in self._context.storage.list(folder)]

    def _location(self, trial: Trial) -> str:
        return f"{self._folder}/trials/{trial.number}"
