"""The stages that train a system: its search, and the retraining of that search's winner.

In `search/<system>`, Optuna proposes and prunes trials, and the best are kept. `train/<system>` trains the
winner again on all the data, once for each seed, and `folds/train` does so on folds of the data.

With successive halving, `rung1/<system>`, `rung2/<system>` and so on screen settings by short trainings. They
are open at the same time as the search, and their jobs go first. So a setting is promoted before its rung has
ended only where a worker would otherwise idle, as in ASHA.
"""

import math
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
from orchestrator.storage.manifests import Manifest, read_manifest
from search_spaces.defaults import search_settings_key
from search_spaces.schema import Search
from search_spaces.spaces import complete
from trainables.errors import RunError
from trainables.formats import digest
from trainables.settings import Params
from trainables.training.outputs import VALIDATION_OUTPUTS

_REDUCTION = 3  # a rung has this many times the trials of the next
_UNPRUNED_SHARE = 0.8  # of a search's steps that are expected to be taken, where ASHA prunes it
_FIRST_SEED = 10_000  # of a retraining: beyond the seeds of a search
_FOLD_VALIDATION_DOCUMENTS = 500  # enough to tell a model's epochs apart


@dataclass(frozen=True, kw_only=True)
class SearchStage(TrialStage):
    """Its key leaves out which settings are tried and how many, so changing those extends a search."""

    settings: Search
    rung: int | None = None  # counted from 1, if it screens settings for the system's own trials
    candidates: int = 0  # how many of its best trials an ensemble may want

    def __post_init__(self) -> None:
        if self.settings.sampler_options or self.settings.pruner_options:
            from orchestrator.search.searcher import check_options

            check_options(self.settings, self.system)

    @property
    def name(self) -> str:
        return f"rung{self.rung}/{self.system}" if self.rung else f"search/{self.system}"

    @property
    def follows(self) -> tuple[str, ...]:
        return tuple(f"rung{n}/{self.system}" for n in range(1, self.rung or len(self.settings.rungs) + 1))

    @property
    def screens_for(self) -> str | None:
        return f"search/{self.system}" if self.rung else None

    @property
    def min_trials(self) -> int:
        return 0 if self.rung else min(self.settings.min_trials, self.count)

    @property
    def own_settings(self) -> Search:
        return self.settings.at(self.rung)

    @property
    def proposals(self) -> str | None:
        """A digest of the portfolio and the rungs, if it has either."""
        given = [*self.space.portfolio, *(rung.model_dump() for rung in self.settings.rungs)]
        return digest(given) if given else None

    def rungs(self) -> list["SearchStage"]:
        """The stages that screen settings for this one, the cheapest first."""
        last = len(self.settings.rungs)
        return [
            replace(self, rung=rung, count=self.count * _REDUCTION ** (last + 1 - rung), candidates=0)
            for rung in range(1, last + 1)
        ]

    def inputs(self, context: StudyContext) -> object:
        described = by_revision(context, [self.space.describe(), search_settings_key(self.own_settings)])
        return [self.task(context, 0).key(), described, context.study.seed]

    def resolved_settings(self, context: StudyContext) -> Params:
        return super().resolved_settings(context) | {"search": self.own_settings.model_dump()}

    def trial_cost(self, costs: CostModel) -> TrialCost:
        return costs.trial(self.system, search=self.own_settings)

    def cost(self, costs: CostModel) -> Cost:
        trial, cells = self.trial_cost(costs), len(self.space.cells)
        prunes = (
            self.settings.pruning and cells == 1 and self.count > 2 and trial.rounds > self.settings.grace
        )
        kept = 0 if self.rung else max(cells, min(self.candidates, self.count))
        return trial.total(self.count, kept, _UNPRUNED_SHARE if prunes else 1)

    def task(self, context: StudyContext, number: int) -> Task:
        task, settings = full_task(context, self.system, self.space), self.own_settings
        documents = min(filter(None, (settings.documents, task.train.documents)), default=None)
        return replace(
            task,
            train=replace(task.train, documents=documents),
            validation=replace(task.validation, documents=settings.validation_documents),
        )

    def params(self, sampled: Params) -> Params:
        return self.space.effective(self.space.draw(lambda name, _: sampled[name]) | self.own_settings.params)

    def is_enough(self, context: StudyContext, manifest: Manifest) -> bool:
        """Neither more time nor more trials reopen a search that its `patience` has ended, nor its rungs."""
        if manifest.result.get("proposals") != self.proposals:
            return False
        if patience := self.settings.patience:
            last = read_manifest(context.storage, replace(self, rung=None).folder(context))
            if last and last.result.get("patience", 0) >= patience:
                return True
        return manifest.result.get("exhausted", 0) >= self.count or super().is_enough(context, manifest)

    def open(self, context: StudyContext, folder: str) -> StageRun:
        return _SearchRun(self, context, folder)


class _SearchRun(TrialRun):
    """Settings that wait in its queue go first, and the sampler proposes the rest."""

    stage: SearchStage

    def __init__(self, stage: SearchStage, context: StudyContext, folder: str) -> None:
        from orchestrator.search.searcher import OptunaSearcher  # planning a study does without Optuna

        super().__init__(stage, context, folder)
        self._searcher = OptunaSearcher(stage.space, stage.own_settings, context.study.seed, self.trials)
        self._to_repeat = [trial.sampled for trial in self.shortened()]  # in full, as further trials
        self._begun: list[Params | None] = []  # what this run has taken from the queue
        self._passed_over = 0  # settings at the head of the queue, while a time limit looks for one that fits
        self._is_cut = False
        self._may_sample = self._samples()
        context.under_way[stage.name] = self.trials

    @property
    def finished(self) -> bool:
        if self._running or self._resumable or self._is_waiting:
            return False
        return not self.proposable()

    @property
    def upcoming(self) -> Params | None:
        return super().upcoming if self._resumable else next(iter(self._queue()), None)

    def proposable(self) -> int:
        """While the rung before is under way, one setting is promoted for every three that have ended."""
        if self._is_cut or self._has_converged():
            return 0
        waiting, owed = len(self._queue()), len(self._owed()) - self._passed_over
        if self._is_waiting:
            ended = sum(trial.state != "running" for trial in self._rungs()[0])
            return max(min(waiting, min(ended // _REDUCTION, self.count) - len(self.trials)), owed, 0)
        drawn = self._searcher.proposable(self.count, self.trials) if self._may_sample else 0
        return max(min(waiting, self.count - len(self.trials)), owed, drawn)

    def propose(self, number: int) -> tuple[Params, int]:
        """Trials share a seed, so that they differ by their parameters alone. A repeat gets another."""
        self._begun.append(self.upcoming)
        sampled = self._searcher.ask(number, self._begun[-1])
        self.count, self._passed_over, self._may_sample = max(self.count, number + 1), 0, self._samples()
        repeats = sum(trial.sampled == sampled for trial in self.trials)
        return sampled, self.context.study.seed + (number if self.stage.settings.own_seeds else repeats)

    def pass_over(self) -> bool:
        if not self._queue():
            return False
        self._passed_over += 1
        return self.proposable() > 0

    def cut_short(self) -> None:
        self._passed_over, self._is_cut = 0, not (self._running or self._is_waiting)

    def observe(self, number: int, history: History) -> bool:
        super().observe(number, history)
        return not self._searcher.should_stop(self.trials[number])

    def end(self, number: int, result: JobResult) -> None:
        if self.stage.own_settings.patience and self.kept and not result.error:
            self.trials[number].noise = self._standard_error(self.trials[number], self.kept[0])
        super().end(number, result)
        self._searcher.tell(self.trials[number])

    def close(self) -> TrialsResult:
        stage, result = self.stage, super().close()
        if stage.proposals:
            result["proposals"] = stage.proposals
        if stage.settings.patience and self._has_converged():
            result["patience"] = stage.settings.patience
        elif len(self.trials) < stage.count and "time" not in result:
            result["exhausted"] = stage.count
        return result

    def needs_more_time(self) -> bool:
        rungs = (self.context.done[name].result for name in self.stage.follows)
        is_short = self._is_cut or bool(self.shortened()) or any("time" in result for result in rungs)
        return is_short and not self._has_converged()

    def shortened(self) -> list[Trial]:
        """With a portfolio or rungs that is every setting, so that no costly one loses for lack of time."""
        latest = {digest(trial.sampled): trial for trial in self.trials}.values()
        return [trial for trial in (latest if self.stage.proposals else self.kept[:1]) if trial.is_shortened]

    @property
    def _is_waiting(self) -> bool:
        return any(name not in self.context.done for name in self.stage.follows)

    def _samples(self) -> bool:
        """The first rung draws each setting once. Later rungs only take what is promoted to them."""
        return not self.stage.rung or (self.stage.rung == 1 and self._searcher.has_untried())

    def _rungs(self) -> list[list[Trial]]:
        """The trials so far of the rungs before this stage, the nearest first."""
        context, names = self.context, reversed(self.stage.follows)
        return [context.trials(n) if n in context.done else context.under_way.get(n, []) for n in names]

    def _promoted(self) -> list[Params]:
        """The best third of the rung before. Behind them, the system's own trials take the earlier rungs'."""
        return [
            trial.sampled
            for trials in self._rungs()[: 1 if self.stage.rung else None]
            for trial in _ranked(trials)[: math.ceil(len(trials) / _REDUCTION)]
        ]

    def _owed(self) -> list[Params]:
        """The settings that are tried even if the search has had all its trials."""
        stage, first = self.stage, self.stage.space.first_settings
        if not stage.follows:
            wanted = first[: stage.count] if stage.proposals else []
        else:  # short trainings favour small models, so the first setting does not depend on them
            wanted = ([] if stage.rung else first[:1]) + ([] if self._is_waiting else self._promoted()[:1])
        return [own for own in self._to_repeat + _untried(wanted, self.trials) if own not in self._begun]

    def _queue(self) -> list[Params]:
        """Last come the entries of the portfolio that no rung had time for."""
        owed, wanted = self._owed(), self._promoted()
        if self.stage.follows and not self.stage.rung and not self._is_waiting:
            wanted += _untried(self.stage.space.first_settings, self._rungs()[-1])
        others = [settings for settings in _untried(wanted, self.trials) if settings not in owed]
        return (owed + others)[self._passed_over :]

    def _has_converged(self) -> bool:
        """Gains that are each within the noise count once they add up to more."""
        patience = self.stage.own_settings.patience
        if not patience or self._is_waiting or self._owed() or self.shortened():
            return False
        best, stale = -math.inf, 0
        for trial in sorted((t for t in self.trials if t.has_model), key=lambda t: t.ended or 0):
            if trial.score > best + trial.noise:
                best, stale = trial.score, 0
            elif not trial.is_shortened:
                stale += 1
        return stale >= patience and len(self.trials) >= len(self.stage.space.cells)

    def _standard_error(self, *pair: Trial) -> float:
        """Of the mean difference of two trials over the validation documents. A classifier stores none."""
        if self.stage.system in self.context.study.classifiers():
            return 0
        files = (f"{self._location(trial)}/rounds/{trial.best_round}/{VALIDATION_OUTPUTS}" for trial in pair)
        one, other = (self.context.outputs(file).scores.mean for file in files)
        return float((one - other).std()) / math.sqrt(max(len(one) - 1, 1))

    def to_keep(self, trials: list[Trial]) -> list[Trial]:
        """The best of each group, and the candidates for an ensemble; best first. A rung keeps no model."""
        best: dict[Hashable, Trial] = {}
        ranked = [] if self.stage.rung else _ranked(trials)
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


def _ranked(trials: list[Trial]) -> list[Trial]:
    """Those that have a score, best first."""
    return sorted((trial for trial in trials if trial.has_model), key=lambda t: (-t.score, t.number))


def _untried(wanted: list[Params], trials: list[Trial]) -> list[Params]:
    """The settings that no trial has had, each once. A setting may leave parameters open."""
    return [
        settings
        for place, settings in enumerate(wanted)
        if settings not in wanted[:place]
        and not any(
            all(t.sampled.get(name, value) == value for name, value in settings.items()) for t in trials
        )
    ]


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
        self.reopen_shortened(context, folder)
        return RetrainRun(self, context, folder)

    def reopen_shortened(self, context: StudyContext, folder: str) -> None:
        """A trial that an earlier run had to shorten begins again, with its own number and seed."""
        ledger = Ledger(context.storage, folder)
        for trial in ledger.read():
            if trial.is_shortened:
                ledger.reopen(trial)
                context.storage.delete(f"{folder}/trials/{trial.number}")


class TrainFolds(Retrain):
    """The late specialist, without each fold in turn. Its summaries of that fold give the gain target."""

    name = "folds/train"

    def trial_cost(self, costs: CostModel) -> TrialCost:
        return costs.trial(self.system, share=1 - 1 / self.count, validation=_FOLD_VALIDATION_DOCUMENTS)

    def task(self, context: StudyContext, number: int) -> Task:
        task = super().task(context, number)
        validation = replace(task.validation, documents=_FOLD_VALIDATION_DOCUMENTS)
        return replace(task, train=replace(task.train, fold=(number, self.count)), validation=validation)


class RetrainRun(TrialRun):
    stage: Retrain

    def propose(self, number: int) -> tuple[Params, int]:
        return self.stage.winner(self.context), self.context.study.seed + _FIRST_SEED + number

    def end(self, number: int, result: JobResult) -> None:
        if result.error:  # the trial stays open in the ledger, so the next run takes it up
            raise RunError(f"{self.stage.name} failed: {result.error}")
        super().end(number, result)

    def close(self) -> TrialsResult:
        return {**super().close(), "with_winner": self.stage.with_winner}
