"""The trials of a stage while they run: their ledger, and the models worth keeping."""

import time
from typing import TYPE_CHECKING

from orchestrator.jobs.base import History, Job, JobResult
from orchestrator.jobs.training import TrainingJob
from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import StageRun
from orchestrator.stages.context import StudyContext
from orchestrator.stages.records import KeptTrial, TrialsResult
from search_spaces.components import complete
from search_spaces.schema import Resources
from trainables.errors import RunError

if TYPE_CHECKING:
    from orchestrator.stages.trials import TrialStage


class TrialRun(StageRun):
    trials: list[Trial]

    def __init__(self, stage: "TrialStage", context: StudyContext, folder: str) -> None:
        self._stage, self._context, self._folder = stage, context, folder
        self._ledger = Ledger(context.storage, folder)
        self.trials = self._ledger.read()
        self._proposer = stage.proposer(context, self.trials)
        self._resumable = [trial for trial in self.trials if trial.state == "running"]
        self._running: set[int] = set()
        stored = {int(name.split("/")[0]) for name in self._names_in(f"{folder}/trials")}
        self._kept = stage.to_keep([t for t in self.trials if t.has_model and t.number in stored])
        self._to_repeat = stage.shortened(self._kept)
        self._count = max(stage.count, len(self.trials) + len(self._to_repeat))

    @property
    def share_done(self) -> float:
        return sum(trial.share_done for trial in self.trials) / self._count

    @property
    def finished(self) -> bool:
        return len(self.trials) >= self._count and not self._running and not self._resumable

    @property
    def is_optional(self) -> bool:
        sound = sum(trial.state != "failed" for trial in self.trials)
        return not self._resumable and sound >= self._stage.fewest_trials

    def cut_short(self) -> None:
        if not self._running:
            self._count = len(self.trials)

    def wanted(self) -> Resources | None:
        return self._context.study.resources_of(self._stage.system) if self._startable() else None

    def ready(self) -> list[Resources]:
        return [self._context.study.resources_of(self._stage.system)] * self._startable()

    def _startable(self) -> int:
        left = len(self._resumable) + self._stage.proposable(self.trials, self._count)
        if self._stage.parallel is None:
            return left
        return min(left, self._stage.parallel - len(self._running))

    def start(self) -> Job:
        stage, context = self._stage, self._context
        trial = self._resumable.pop(0) if self._resumable else self._propose()
        self._running.add(trial.number)
        return TrainingJob(
            context=context.worker,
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

    def end(self, number: int, result: JobResult) -> None:
        trial = self.trials[number]
        trial.error, trial.trace = result.error, result.trace
        if result.error:
            self._stage.on_failure(trial)
            trial.state = "failed"
        else:
            trial.state = "complete" if trial.share_done == 1 else "pruned"
        trial.ended = time.time()
        self._ledger.append(trial)
        self._proposer.tell(trial)
        self._running.remove(number)
        rivals = sorted([*self._kept, trial], key=lambda rival: rival.number)
        self._kept = self._stage.to_keep([rival for rival in rivals if rival.has_model])
        for rival in rivals:
            self._tidy(rival)

    def close(self) -> TrialsResult:
        if not self._kept:
            self._context.storage.delete(self._folder)  # so that the next run tries again
            raise RunError(f"Every trial of {self._stage.name} failed. The first: {self.trials[0].error}")
        left = {name.split("/")[0] for name in self._names_in(f"{self._folder}/trials")}
        for number in left:  # an earlier driver may have died before it tidied up
            self._tidy(self.trials[int(number)])
        result = TrialsResult(
            system=self._stage.system,
            space=self._stage.space.describe(),
            trials=[trial.record() for trial in self.trials],
            kept=[self._entry(trial) for trial in self._kept],
        )
        is_cut = len(self.trials) < self._stage.count or self._stage.shortened(self._kept)
        if is_cut and (seconds := self._context.study.seconds):
            result["time"] = seconds
        return self._stage.amend(result)

    def _propose(self) -> Trial:
        stage, context, number = self._stage, self._context, len(self.trials)
        sampled = self._proposer.ask(number, self._to_repeat.pop().sampled if self._to_repeat else None)
        seed, params = stage.seed(context, sampled, self.trials), stage.params(context, sampled)
        self.trials.append(
            Trial(number=number, sampled=sampled, params=params, seed=seed, started=time.time())
        )
        self._ledger.append(self.trials[-1])
        return self.trials[-1]

    def _entry(self, trial: Trial) -> KeptTrial:
        params = complete(self._stage.space.model, trial.params)[0]
        return KeptTrial(
            trial=trial.number,
            round=trial.best_round,
            score=trial.score,
            sampled=trial.sampled,
            params=params,
        )

    def _tidy(self, trial: Trial) -> None:
        """An ended trial needs no checkpoint, and a beaten one no model."""
        storage, location = self._context.storage, self._location(trial)
        if trial not in self._kept:
            storage.delete(location)
            return
        storage.delete(f"{location}/checkpoints")
        wanted = {trial.best_round}
        if self._stage.task(self._context, trial.number).keep_first:
            wanted.add(1)
        for number in {int(name.split("/")[0]) for name in self._names_in(f"{location}/rounds")} - wanted:
            storage.delete(f"{location}/rounds/{number}")

    def _names_in(self, folder: str) -> list[str]:
        return [name.removeprefix(f"{folder}/") for name in self._context.storage.list(folder)]

    def _location(self, trial: Trial) -> str:
        return f"{self._folder}/trials/{trial.number}"
