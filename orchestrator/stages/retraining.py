"""Training a search's winner again: on everything, with fresh seeds, or on folds."""

from dataclasses import dataclass, replace
from typing import Any

from orchestrator.jobs.training import Task
from orchestrator.search.ledger import Trial
from orchestrator.stages.base import Result
from orchestrator.stages.context import StudyContext
from orchestrator.stages.tasks import by_revision, full_task
from orchestrator.stages.trials import Proposer, TrialStage
from trainables.errors import RunError

_FRESH = 10_000  # beyond the seeds of a search


@dataclass(frozen=True)
class _Repeat:
    sampled: dict[str, Any]

    def ask(self, number: int) -> dict[str, Any]:
        return self.sampled

    def should_stop(self, trial: Trial) -> bool:
        return False

    def tell(self, trial: Trial) -> None:
        pass


@dataclass(frozen=True, kw_only=True)
class Retrain(TrialStage):
    """`train/<system>`. A winner's own seed was picked for its luck, so it is not among these."""

    with_winner: bool = False  # a lone trial on all the data was not picked, and stands as the first seed

    def inputs(self, context: StudyContext) -> object:
        params = by_revision(context, self.params(context, self._sampled(context)))
        return self.task(context, 0), params, context.study.seed, self.with_winner, self.count

    def task(self, context: StudyContext, number: int) -> Task:
        return full_task(context, self.system, self.space)

    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer:
        return _Repeat(self._sampled(context))

    def seed(self, context: StudyContext, sampled: dict[str, Any], earlier: list[Trial]) -> int:
        return context.study.seed + _FRESH + len(earlier)

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        return trials

    def on_failure(self, trial: Trial) -> None:
        raise RunError(f"{self.name} failed: {trial.error}")

    def summary(self) -> Result:
        return {"with_winner": self.with_winner}

    def _sampled(self, context: StudyContext) -> dict[str, Any]:
        return context.kept(f"search/{self.system}")[0].sampled


class TrainFolds(Retrain):
    """`folds/train`: the late specialist without each fold, whose summaries of it the gain is taken from."""

    def task(self, context: StudyContext, number: int) -> Task:
        task = super().task(context, number)
        validation = replace(task.validation, documents=500)  # enough to tell its epochs apart
        return replace(task, train=replace(task.train, fold=(number, self.count)), validation=validation)
