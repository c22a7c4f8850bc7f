"""What a search and a retraining have in common: running trials, and keeping the models worth keeping.

Each trial is written to the stage's ledger before it starts and after it ends, so a driver that is killed
resumes every trial with the parameters and the seed that it had.
"""

import time
from abc import abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NotRequired, TypedDict

from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel, TrialCost
from orchestrator.stages.jobs import History, Job, JobResult
from orchestrator.stages.training import Task, TrainingJob
from orchestrator.storage.manifests import Manifest
from orchestrator.storage.study_folder import Export
from search_spaces.defaults import defaults_of
from search_spaces.schema import Resources
from search_spaces.spaces import Space, complete
from trainables.errors import RunError
from trainables.settings import Params


class KeptTrial(TypedDict):
    trial: int
    round: int
    score: float
    sampled: Params
    params: Params  # every setting that has an effect, defaults included


class TrialsResult(TypedDict):
    system: str
    space: Params  # each parameter's value or distribution
    trials: list[dict[str, Any]]  # the fields of each `Trial`
    kept: list[KeptTrial]
    with_winner: NotRequired[bool]  # of a retraining: whether the search's winner is its first seed
    time: NotRequired[float]  # the seconds that the run had, if they cut the stage short
    proposals: NotRequired[str]  # of a search: a digest of its portfolio and its rungs
    patience: NotRequired[int]  # of a search that this setting ended
    exhausted: NotRequired[int]  # the trials that were asked of a rung which ran out of settings


@dataclass(frozen=True, kw_only=True)
class TrialStage(WorkerStage):
    """A stage that trains `count` trials of one system, at most `parallel` of them at once."""

    version: ClassVar[int] = 3
    # Models of version 2 know words that only two documents share; those of 1 may also repeat a sentence.
    accepted_versions: ClassVar[tuple[int, ...]] = (2, 1)

    system: str
    space: Space
    count: int
    parallel: int | None = None

    @property
    def planned_trials(self) -> int:
        return self.count

    @property
    def min_trials(self) -> int:
        """The trials that it needs, however short the time."""
        return self.count

    @property
    def screens_for(self) -> str | None:
        """For a rung of successive halving, the stage that trains its best settings in full."""
        return None

    @abstractmethod
    def task(self, context: StudyContext, number: int) -> Task:
        """What the trial of this number is trained on and judged by."""

    def params(self, sampled: Params) -> Params:
        """Every parameter that the study sets for a trial with these sampled values."""
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]))

    def resolved_settings(self, context: StudyContext) -> Params:
        params = {default.name: default.value for default in defaults_of(self.space)} | self.space.describe()
        return {"model": self.space.model, "seed": context.study.seed, "params": params}

    def trial_cost(self, costs: CostModel) -> TrialCost:
        return costs.trial(self.system)

    def cost(self, costs: CostModel) -> Cost:
        return self.trial_cost(costs).total(self.count, kept=self.count)

    def exports(self, context: StudyContext) -> dict[str, Export]:
        """The system's saved model, if this is the stage that trained it."""
        saved, manifest = context.models(self.system)[0], context.done[self.name]
        if saved.stage != self.name or self.system not in context.study.summarizers():
            return {}
        source = saved.model.location.removeprefix(f"{manifest.folder}/")
        return {f"models/{self.system}": Export(manifest, source)}

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """What a time limit has cut short is taken up again by a run that has more time."""
        result: TrialsResult = manifest.result
        if "time" in result:
            return context.study.seconds is not None and context.study.seconds <= result["time"]
        return len(result["trials"]) >= self.count


class TrialRun(StageRun):
    """The trials of a stage while they run. A subclass proposes them, and may keep only some models."""

    trials: list[Trial]

    def __init__(self, stage: TrialStage, context: StudyContext, folder: str) -> None:
        self.stage, self.context, self._folder = stage, context, folder
        self._ledger = Ledger(context.storage, folder)
        self.trials = self._ledger.read()
        self.count = max(stage.count, len(self.trials))  # of the trials that there will be
        self._resumable = [trial for trial in self.trials if trial.state == "running"]
        self._running: set[int] = set()
        stored = self._numbers_in(f"{folder}/trials")
        self.kept = self.to_keep([t for t in self.trials if t.has_model and t.number in stored])

    @abstractmethod
    def propose(self, number: int) -> tuple[Params, int]:
        """The sampled values and the seed of a new trial."""

    def proposable(self) -> int:
        """How many new trials are worth starting now."""
        return max(0, self.count - len(self.trials))

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """Those whose models stay. The model of a trial that is left out is deleted for good."""
        return trials

    def shortened(self) -> list[Trial]:
        """The kept trials that a time limit shortened, and that a run with more time should train in full."""
        return [trial for trial in self.kept if trial.is_shortened]

    def needs_more_time(self) -> bool:
        """Whether a run with more time should take the stage up again."""
        return len(self.trials) < self.stage.count or bool(self.shortened())

    @property
    def upcoming(self) -> Params | None:
        return self._resumable[0].sampled if self._resumable else None

    @property
    def share_done(self) -> float:
        return sum(trial.share_done for trial in self.trials) / self.count

    @property
    def finished(self) -> bool:
        return len(self.trials) >= self.count and not self._running and not self._resumable

    @property
    def is_optional(self) -> bool:
        sound = sum(trial.state != "failed" for trial in self.trials)
        return not self._resumable and sound >= self.stage.min_trials

    def cut_short(self) -> None:
        if not self._running:
            self.count = len(self.trials)

    def ready(self) -> list[Resources]:
        count = len(self._resumable) + self.proposable()
        if self.stage.parallel is not None:
            count = min(count, self.stage.parallel - len(self._running))
        return [self.context.study.resources_of(self.stage.system)] * count

    def start(self) -> Job:
        stage, context = self.stage, self.context
        trial = self._resumable.pop(0) if self._resumable else self._new_trial()
        self._running.add(trial.number)
        return TrainingJob(
            context=context.worker,
            stage=stage.name,
            number=trial.number,
            location=self._location(trial),
            resources=context.study.resources_of(stage.system),
            task=stage.task(context, trial.number),
            params=stage.params(trial.sampled),
            seed=trial.seed,
        )

    def observe(self, number: int, history: History) -> bool:
        self.trials[number].history = history
        return True

    def end(self, number: int, result: JobResult) -> None:
        trial = self.trials[number]
        trial.error, trial.trace = result.error, result.trace
        if result.error:
            trial.state = "failed"
        else:
            trial.state = "complete" if trial.share_done == 1 else "pruned"
        trial.ended = time.time()
        self._ledger.append(trial)
        self._running.remove(number)
        rivals = sorted([*self.kept, trial], key=lambda rival: rival.number)
        self.kept = self.to_keep([rival for rival in rivals if rival.has_model])
        for rival in rivals:
            self._tidy(rival)

    def close(self) -> TrialsResult:
        stage = self.stage
        if not self.kept and not stage.screens_for:
            self.context.storage.delete(self._folder)  # so that the next run tries again
            raise RunError(f"Every trial of {stage.name} failed. The first: {self.trials[0].error}")
        for number in self._numbers_in(f"{self._folder}/trials"):
            self._tidy(self.trials[number])  # an earlier driver may have died before it did
        result = TrialsResult(
            system=stage.system,
            space=stage.space.describe(),
            trials=[asdict(trial) for trial in self.trials],
            kept=[
                KeptTrial(
                    trial=trial.number,
                    round=trial.best_round,
                    score=trial.score,
                    sampled=trial.sampled,
                    params=complete(stage.space.model, trial.params)[0],
                )
                for trial in self.kept
            ],
        )
        if self.needs_more_time() and (seconds := self.context.study.seconds):
            result["time"] = seconds
        return result

    def _new_trial(self) -> Trial:
        number = len(self.trials)
        sampled, seed = self.propose(number)
        params = self.stage.params(sampled)
        trial = Trial(number=number, sampled=sampled, params=params, seed=seed, started=time.time())
        self.trials.append(trial)
        self._ledger.append(trial)
        return trial

    def _tidy(self, trial: Trial) -> None:
        """An ended trial needs no checkpoint, and a beaten one no model."""
        storage, location = self.context.storage, self._location(trial)
        if trial not in self.kept:
            storage.delete(location)
            return
        storage.delete(f"{location}/checkpoints")
        wanted = {trial.best_round}
        if self.stage.task(self.context, trial.number).keep_first:
            wanted.add(1)
        for number in self._numbers_in(f"{location}/rounds") - wanted:
            storage.delete(f"{location}/rounds/{number}")

    def _numbers_in(self, folder: str) -> set[int]:
        """The names of a folder's numbered subfolders."""
        names = self.context.storage.list(folder)
        return {int(name.removeprefix(f"{folder}/").split("/")[0]) for name in names}

    def _location(self, trial: Trial) -> str:
        return f"{self._folder}/trials/{trial.number}"


def by_revision(context: StudyContext, settings: Any) -> Any:
    """Settings with each file and pretrained model that they name replaced by its revision, for a key."""
    if isinstance(settings, dict):
        return {name: by_revision(context, value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [by_revision(context, value) for value in settings]
    return context.worker.revisions.get(settings, settings)
