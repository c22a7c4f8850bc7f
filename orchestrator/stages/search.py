"""`search/<system>`. Its key leaves out `trials`, so that raising them extends it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from orchestrator.jobs.task import Task
from orchestrator.search.ledger import Trial
from orchestrator.search.pacing import proposable
from orchestrator.stages.context import StudyContext
from orchestrator.stages.keys import task_key
from orchestrator.stages.kinds import Kind
from orchestrator.stages.tasks import by_revision, full_task
from orchestrator.stages.trials import Proposer, TrialStage
from search_spaces.components import complete
from search_spaces.defaults import search_settings_key
from search_spaces.schema import Search
from trainables.settings import Params

THESIS_THRESHOLD = 0.75


@dataclass(frozen=True, kw_only=True)
class SearchStage(TrialStage):
    kind = Kind.SEARCH

    settings: Search
    candidates: int = 0  # how many of its best trials an ensemble may want

    def __post_init__(self) -> None:
        if self.settings.sampler_options or self.settings.pruner_options:
            from orchestrator.search.algorithms import check_options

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
