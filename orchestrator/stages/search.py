"""The stages that train a system: its search, and the retraining of that search's winner.

In `search/<system>`, Optuna proposes and prunes trials, and the best are kept. `train/<system>` trains the
winner again on all the data, once for each seed, and `folds/train` does so on folds of the data.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from orchestrator.search.ledger import Ledger, Trial
from orchestrator.stages.base import StageRun
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel, TrialCost
from orchestrator.stages.jobs import History, JobResult
from orchestrator.stages.routing import THESIS_THRESHOLD
from orchestrator.stages.training import Task, full_task
from orchestrator.stages.trials import TrialRun, TrialsResult, TrialStage, by_revision
from search_spaces.defaults import search_settings_key
from search_spaces.schema import Search
from search_spaces.spaces import complete
from trainables.errors import RunError
from trainables.settings import Params

_UNPRUNED_SHARE = 0.8  # of a search's steps that are expected to be taken, where ASHA prunes it
_FIRST_SEED = 10_000  # of a retraining: beyond the seeds of a search
_FOLD_VALIDATION_DOCUMENTS = 500  # enough to tell a model's epochs apart


@dataclass(frozen=True, kw_only=True)
class SearchStage(TrialStage):
    """Its key leaves out the number of trials, so raising that extends a finished search."""

    settings: Search
    candidates: int = 0  # how many of its best trials an ensemble may want

    def __post_init__(self) -> None:
        if self.settings.sampler_options or self.settings.pruner_options:
            from orchestrator.search.searcher import check_options

            check_options(self.settings, self.system)

    @property
    def name(self) -> str:
        return f"search/{self.system}"

    @property
    def min_trials(self) -> int:
        return 1

    def inputs(self, context: StudyContext) -> object:
        described = by_revision(context, [self.space.describe(), search_settings_key(self.settings)])
        return [self.task(context, 0).key(), described, context.study.seed]

    def resolved_settings(self, context: StudyContext) -> Params:
        return super().resolved_settings(context) | {"search": self.settings.model_dump()}

    def trial_cost(self, costs: CostModel) -> TrialCost:
        return costs.trial(self.system, search=self.settings)

    def cost(self, costs: CostModel) -> Cost:
        trial, cells = self.trial_cost(costs), len(self.space.cells)
        prunes = (
            self.settings.pruning and cells == 1 and self.count > 2 and trial.rounds > self.settings.grace
        )
        kept = max(cells, min(self.candidates, self.count))
        return trial.total(self.count, kept, _UNPRUNED_SHARE if prunes else 1)

    def task(self, context: StudyContext, number: int) -> Task:
        task = full_task(context, self.system, self.space)
        documents = min(filter(None, (self.settings.documents, task.train.documents)), default=None)
        return replace(
            task,
            train=replace(task.train, documents=documents),
            validation=replace(task.validation, documents=self.settings.validation_documents),
        )

    def params(self, sampled: Params) -> Params:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]) | self.settings.params)

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return _SearchRun(self, context, folder)


class _SearchRun(TrialRun):
    stage: SearchStage

    def __init__(self, stage: SearchStage, context: StudyContext, folder: str) -> None:
        from orchestrator.search.searcher import OptunaSearcher  # planning a study does without Optuna

        super().__init__(stage, context, folder)
        self._searcher = OptunaSearcher(stage.space, stage.settings, context.study.seed, self.trials)
        # A winner that a time limit shortened is trained again in full, as a further trial.
        self._to_repeat = self.shortened()
        self.count = max(self.count, len(self.trials) + len(self._to_repeat))

    def proposable(self) -> int:
        return self._searcher.proposable(self.count, self.trials)

    def propose(self, number: int) -> tuple[Params, int]:
        """Trials share a seed, so that they differ by their parameters alone. A repeat gets another."""
        sampled = self._searcher.ask(number, self._to_repeat.pop().sampled if self._to_repeat else None)
        repeats = sum(trial.sampled == sampled for trial in self.trials)
        return sampled, self.context.study.seed + (number if self.stage.settings.own_seeds else repeats)

    def observe(self, number: int, history: History) -> bool:
        super().observe(number, history)
        return not self._searcher.should_stop(self.trials[number])

    def end(self, number: int, result: JobResult) -> None:
        super().end(number, result)
        self._searcher.tell(self.trials[number])

    def shortened(self) -> list[Trial]:
        return [trial for trial in self.kept[:1] if trial.is_shortened]

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """The best of each group, and the candidates for an ensemble; best first."""
        best: dict[Hashable, Trial] = {}
        ranked = sorted(trials, key=lambda trial: (-trial.score, trial.number))
        for trial in ranked:
            for group in self._groups(trial):
                best.setdefault(group, trial)
        wanted = {trial.number for trial in (*best.values(), *ranked[: self.stage.candidates])}
        return [trial for trial in ranked if trial.number in wanted]

    def _groups(self, trial: Trial) -> list[Hashable]:
        """A trial's cell of the grid; for a classifier also its target, and whether it has the thesis's T."""
        space = self.stage.space
        cell = [trial.sampled.get(name) for name, given in space.searched.items() if given.grid]
        groups: list[Hashable] = [tuple(tuple(value) if isinstance(value, list) else value for value in cell)]
        params = complete(space.model, trial.params)[0]
        if "target" in params:
            groups.append(params["target"])
            if params.get("threshold") == THESIS_THRESHOLD:
                groups.append("thesis")
        return groups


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
