"""JOINED: `search/<system>`. Its key leaves out `trials`, so that raising them extends it.

Training a search's winner again: on everything, with fresh seeds, or on folds.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from orchestrator.search.ledger import Ledger, Trial
from orchestrator.search.searcher import proposable
from orchestrator.stages.base import StageRun
from orchestrator.stages.context import Kind, StudyContext, TrialsResult
from orchestrator.stages.jobs import Task
from orchestrator.stages.keys import task_key
from orchestrator.stages.trials import Proposer, TrialStage, by_revision, full_task
from search_spaces.defaults import search_settings_key
from search_spaces.schema import Search
from search_spaces.spaces import complete
from trainables.errors import RunError
from trainables.settings import Params

THESIS_THRESHOLD = 0.75


@dataclass(frozen=True, kw_only=True)
class SearchStage(TrialStage):
    kind = Kind.SEARCH

    settings: Search
    candidates: int = 0  # how many of its best trials an ensemble may want

    def __post_init__(self) -> None:
        if self.settings.sampler_options or self.settings.pruner_options:
            from orchestrator.search.searcher import check_options

            check_options(self.settings, self.system)

    def inputs(self, context: StudyContext) -> object:
        settings = search_settings_key(self.settings)
        described = by_revision(context, [self.space.describe(), settings])
        return [task_key(self.task(context, 0)), described, context.study.seed]

    def resolved_settings(self, context: StudyContext) -> Params:
        return super().resolved_settings(context) | {"search": self.settings.model_dump()}

    def task(self, context: StudyContext, number: int) -> Task:
        task = full_task(context, self.system, self.space)
        documents = min(filter(None, (self.settings.documents, task.train.documents)), default=None)
        return replace(
            task,
            train=replace(task.train, documents=documents),
            validation=replace(task.validation, documents=self.settings.validation_documents),
        )

    def proposer(self, context: StudyContext, past: list[Trial]) -> Proposer:
        from orchestrator.search.searcher import OptunaSearcher

        return OptunaSearcher(self.space, self.settings, context.study.seed, past)

    @property
    def fewest_trials(self) -> int:
        return 1

    def shortened(self, kept: list[Trial]) -> list[Trial]:
        return super().shortened(kept[:1])

    def proposable(self, trials: list[Trial], count: int) -> int:
        return proposable(self.space, self.settings, count, trials)

    def params(self, context: StudyContext, sampled: Params) -> Params:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]) | self.settings.params)

    def seed(self, context: StudyContext, sampled: Params, earlier: list[Trial]) -> int:
        """Trials share a seed, so that they differ by their parameters; a repeat gets another."""
        if self.settings.own_seeds:
            return context.study.seed + len(earlier)
        return context.study.seed + sum(trial.sampled == sampled for trial in earlier)

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """The best of each group, and the candidates for an ensemble; best first."""
        best: dict[Hashable, Trial] = {}
        ranked = sorted(trials, key=lambda trial: (-trial.score, trial.number))
        for trial in ranked:
            for group in self._groups(trial):
                best.setdefault(group, trial)
        wanted = {trial.number for trial in (*best.values(), *ranked[: self.candidates])}
        return [trial for trial in ranked if trial.number in wanted]

    def _groups(self, trial: Trial) -> list[Hashable]:
        """A trial's cell of the grid; for a classifier also its target, and whether it has the thesis's T."""
        cell = [trial.sampled.get(name) for name, given in self.space.searched.items() if given.grid]
        groups: list[Hashable] = [tuple(tuple(value) if isinstance(value, list) else value for value in cell)]
        params = complete(self.space.model, trial.params)[0]
        if "target" in params:
            groups.append(params["target"])
            if params.get("threshold") == THESIS_THRESHOLD:
                groups.append("thesis")
        return groups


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
