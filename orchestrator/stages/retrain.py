"""`train/<system>` and `folds/train`: a search's winner, trained again on all the data or on folds of it."""

from dataclasses import dataclass, replace

from orchestrator.search.ledger import Ledger
from orchestrator.stages.base import StageRun
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import CostModel, TrialCost
from orchestrator.stages.jobs import JobResult
from orchestrator.stages.training import Task, full_task
from orchestrator.stages.trials import TrialRun, TrialsResult, TrialStage, by_revision
from search_spaces.spaces import complete
from trainables.errors import RunError
from trainables.settings import Params

_FIRST_SEED = 10_000  # beyond the seeds of a search
_FOLD_VALIDATION_DOCUMENTS = 500  # enough to tell a model's epochs apart


@dataclass(frozen=True, kw_only=True)
class Retrain(TrialStage):
    """It takes fresh seeds, since the winner's own was partly picked for its luck."""

    with_winner: bool = False  # a lone trial on all the data was not picked, and stands as the first seed

    @property
    def name(self) -> str:
        return f"train/{self.system}"

    def winner(self, context: StudyContext) -> Params:
        """What the search sampled for its best trial."""
        return context.kept(f"search/{self.system}")[0].sampled

    def inputs(self, context: StudyContext) -> object:
        params = by_revision(context, self.params(self.winner(context)))
        return [self.task(context, 0).key(), params, context.study.seed, self.with_winner, self.count]

    def resolved_settings(self, context: StudyContext) -> Params:
        params = complete(self.space.model, self.params(self.winner(context)))[0]
        return super().resolved_settings(context) | {"params": params}

    def task(self, context: StudyContext, number: int) -> Task:
        return full_task(context, self.system, self.space)

    def open(self, context: StudyContext, folder: str) -> StageRun:
        """A trial that an earlier run had to shorten begins again, with its own number and seed."""
        ledger = Ledger(context.storage, folder)
        for trial in ledger.read():
            if trial.is_shortened:
                ledger.reopen(trial)
                context.storage.delete(f"{folder}/trials/{trial.number}")
        return _RetrainRun(self, context, folder)


class TrainFolds(Retrain):
    """The late specialist, without each fold in turn. Its summaries of that fold give the gain target."""

    name = "folds/train"

    def trial_cost(self, costs: CostModel) -> TrialCost:
        return costs.trial(self.system, share=1 - 1 / self.count, validation=_FOLD_VALIDATION_DOCUMENTS)

    def task(self, context: StudyContext, number: int) -> Task:
        task = super().task(context, number)
        validation = replace(task.validation, documents=_FOLD_VALIDATION_DOCUMENTS)
        return replace(task, train=replace(task.train, fold=(number, self.count)), validation=validation)


class _RetrainRun(TrialRun):
    stage: Retrain

    def propose(self, number: int) -> tuple[Params, int]:
        return self.stage.winner(self.context), self.context.study.seed + _FIRST_SEED + number

    def end(self, number: int, result: JobResult) -> None:
        if result.error:  # the trial stays open in the ledger, so the next run takes it up
            raise RunError(f"{self.stage.name} failed: {result.error}")
        super().end(number, result)

    def close(self) -> TrialsResult:
        return {**super().close(), "with_winner": self.stage.with_winner}
