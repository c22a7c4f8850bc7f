"""What the stages that train have in common: how their trials are proposed, seeded and kept."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

from orchestrator.artifacts.manifests import Manifest
from orchestrator.jobs.task import Task
from orchestrator.search.ledger import Trial
from orchestrator.stages.base import StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.records import TrialsResult
from orchestrator.stages.tasks import resolved_space
from orchestrator.stages.trial_run import TrialRun
from search_spaces.spaces import Space
from trainables.settings import Params


class Proposer(Protocol):
    def ask(self, number: int, again: Params | None = None) -> Params: ...
    def should_stop(self, trial: Trial) -> bool: ...
    def tell(self, trial: Trial) -> None: ...


@dataclass(frozen=True, kw_only=True)
class TrialStage(WorkerStage):
    version: ClassVar[int] = 3
    # Models of version 2 know words that only two documents share; those of 1 may also repeat a sentence.
    accepted_versions: ClassVar[tuple[int, ...]] = (2, 1)

    system: str
    space: Space
    count: int
    parallel: int | None = None

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.system,)

    @property
    def planned_trials(self) -> int:
        return self.count

    def resolved_settings(self, context: StudyContext) -> Params:
        return {"model": self.space.model, "seed": context.study.seed, "params": resolved_space(self.space)}

    @abstractmethod
    def task(self, context: StudyContext, number: int) -> Task: ...

    @abstractmethod
    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer: ...

    @abstractmethod
    def seed(self, context: StudyContext, sampled: Params, earlier: list[Trial]) -> int: ...

    @abstractmethod
    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """Of the trials that have a model. One that is left out must never be wanted again."""

    def params(self, context: StudyContext, sampled: Params) -> Params:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]))

    @property
    def fewest_trials(self) -> int:
        """That it needs, however short the time."""
        return self.count

    def shortened(self, kept: list[Trial]) -> list[Trial]:
        """Those of the kept trials that should be trained again in full, once there is time."""
        return [trial for trial in kept if trial.is_shortened]

    def proposable(self, trials: list[Trial], count: int) -> int:
        """How many new trials are worth starting now, after these, if there are to be `count`."""
        return max(0, count - len(trials))

    def on_failure(self, trial: Trial) -> None:
        """Raise to stop the study. The trial then stays open, and the next run takes it up."""

    def amend(self, result: TrialsResult) -> TrialsResult:
        """A chance to add to the manifest's result."""
        return result

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """What a time limit has cut short is taken up again by a run that has more time."""
        result: TrialsResult = manifest.result
        if "time" in result:
            return context.study.seconds is not None and context.study.seconds <= result["time"]
        return len(result["trials"]) >= self.count

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return TrialRun(self, context, folder)
