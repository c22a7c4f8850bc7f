"""Training a search's winner again: on everything, with fresh seeds, or on folds."""

from dataclasses import dataclass, replace

from orchestrator.jobs.task import Task
from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import StageRun
from orchestrator.stages.context import StudyContext
from orchestrator.stages.keys import task_key
from orchestrator.stages.kinds import Kind
from orchestrator.stages.records import TrialsResult
from orchestrator.stages.tasks import by_revision, full_task
from orchestrator.stages.trials import Proposer, TrialStage
from search_spaces.components import complete
from trainables.errors import RunError
from trainables.settings import Params

_FRESH = 10_000  # beyond the seeds of a search


@dataclass(frozen=True)
class _Repeat:
    sampled: Params

    def ask(self, number: int, again: Params | None = None) -> Params:
        return self.sampled

    def should_stop(self, trial: Trial) -> bool:
        return False

    def tell(self, trial: Trial) -> None:
        pass


@dataclass(frozen=True, kw_only=True)
class Retrain(TrialStage):
    """`train/<system>`. A winner's own seed was picked for its luck, so it is not among these."""

    kind = Kind.TRAIN

    with_winner: bool = False  # a lone trial on all the data was not picked, and stands as the first seed

    def inputs(self, context: StudyContext) -> object:
        params = by_revision(context, self.params(context, self._sampled(context)))
        return [task_key(self.task(context, 0)), params, context.study.seed, self.with_winner, self.count]

    def resolved_settings(self, context: StudyContext) -> Params:
        params = complete(self.space.model, self.params(context, self._sampled(context)))[0]
        return super().resolved_settings(context) | {"params": params}

    def task(self, context: StudyContext, number: int) -> Task:
        return full_task(context, self.system, self.space)

    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer:
        return _Repeat(self._sampled(context))

    def seed(self, context: StudyContext, sampled: Params, earlier: list[Trial]) -> int:
        return context.study.seed + _FRESH + len(earlier)

    def open(self, context: StudyContext, folder: str) -> StageRun:
        """A trial that an earlier run had to shorten begins again, with its own number and seed."""
        ledger = Ledger(context.storage, folder)
        for trial in self.shortened(ledger.read()):
            ledger.reopen(trial)
            context.storage.delete(f"{folder}/trials/{trial.number}")
        return super().open(context, folder)

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        return trials

    def on_failure(self, trial: Trial) -> None:
        raise RunError(f"{self.name} failed: {trial.error}")

    def amend(self, result: TrialsResult) -> TrialsResult:
        return {**result, "with_winner": self.with_winner}

    def _sampled(self, context: StudyContext) -> Params:
        return context.kept(Kind.SEARCH, self.system)[0].sampled


class TrainFolds(Retrain):
    """`folds/train`: the late specialist without each fold, whose summaries of it the gain is taken from."""

    kind = Kind.TRAIN_FOLDS

    @property
    def subject(self) -> tuple[str, ...]:
        return ()

    def task(self, context: StudyContext, number: int) -> Task:
        task = super().task(context, number)
        validation = replace(task.validation, documents=500)  # enough to tell its epochs apart
        return replace(task, train=replace(task.train, fold=(number, self.count)), validation=validation)
