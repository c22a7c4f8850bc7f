"""A study's stages, and what each waits for. When resources are short, the earlier goes first."""

import graphlib
from collections.abc import Iterable, Iterator

from orchestrator.report.stage import WriteReport
from orchestrator.stages.analyses import ClassifierFit, Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.ensemble import ChooseEnsemble, combinable
from orchestrator.stages.imported import Import, read_predictions
from orchestrator.stages.kinds import Kind
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.refit import Merge, Refit
from orchestrator.stages.retraining import Retrain, TrainFolds
from orchestrator.stages.search import SearchStage
from orchestrator.stages.sweep import Sweep
from orchestrator.stages.tasks import predicts_gain, pretrains
from orchestrator.stages.testing import ScoreTest
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.errors import InputError, unknown
from trainables.model_folder import ENSEMBLE


def plan_stages(
    study: Study, spaces: dict[str, Space], source: str | None, until: str | None = None
) -> list[Stage]:
    """`until="assemble"` leaves out what reads the test split; any other stage, all that it does not need."""
    planner = _Planner(study, spaces)
    trained = [*planner.training(), *planner.analyses()]
    stages = [Prepare(source=source), *planner.perturbed_corpora(), *trained]
    to_assemble = planner.needs_of(study.trained())
    if study.ensemble:
        _check_ensemble(study)
        stages.append(ChooseEnsemble(needs=planner.needs_of(combinable(study))))
        to_assemble += (Kind.ENSEMBLE,)
    stages.append(Assemble(needs=to_assemble))
    if study.refit:
        stages += [Merge(needs=(Kind.PREPARE,)), Refit(needs=(Kind.ASSEMBLE, Kind.MERGE), spaces=spaces)]
    if until != Kind.ASSEMBLE:
        stages.append(ScoreTest(needs=(Kind.REFIT if study.refit else Kind.ASSEMBLE,)))
        for name, files in study.imports.items():
            stages.append(Import(system=name, needs=(Kind.TEST,), predictions=read_predictions(name, files)))
    stages.append(WriteReport(needs=tuple(stage.name for stage in stages)))
    _check_acyclic(stages)
    if until is None or until in (Kind.ASSEMBLE, Kind.TEST):
        return stages
    return _leading_to(stages, until)


class _Planner:
    def __init__(self, study: Study, spaces: dict[str, Space]) -> None:
        self.study, self.spaces = study, spaces
        self._perturbed: set[tuple[str, str]] = set()  # the perturbations and splits that stages need

    def training(self) -> Iterator[Stage]:
        study, assembly = self.study, self.study.assembly
        for name in study.systems:
            yield from self._system(name, ())
        if not assembly:
            return
        swept = assembly.sweep or assembly.base
        yield Sweep(system=swept, needs=self.needs_of(study.systems if swept == "best" else [swept]))
        yield from self._system("late", (Kind.SWEEP,))
        if any(predicts_gain(self.spaces[name]) for name in study.classifiers()):
            search = Kind.SEARCH.named("late")
            yield TrainFolds(needs=(search,), system="late", space=self.spaces["late"], count=assembly.folds)
            yield SummarizeFolds(needs=(Kind.TRAIN_FOLDS,))
        for name in study.classifiers():
            folds = (Kind.SUMMARIZE_FOLDS,) if predicts_gain(self.spaces[name]) else ()
            yield from self._system(name, (*self.needs_of(["late"]), *folds))
        if assembly.early:
            yield from self._system("early", (Kind.SWEEP,))

    def analyses(self) -> Iterator[Stage]:
        study = self.study
        for name in study.systems:
            if self._is_perturbed(name) or name in study.analyses.perturbations:
                corpora = [self._perturb(order, "validation") for order in PERTURBATIONS[1:]]
                yield Perturbations(needs=(self._last(name), *corpora), system=name)
            if settings := study.analyses.ranking:
                yield RankSummaries(needs=(self._last(name),), system=name, settings=settings)
        if study.assembly:
            yield ClassifierFit(needs=self.needs_of(study.classifiers()))

    def perturbed_corpora(self) -> Iterator[Stage]:
        """Those that the stages planned so far need."""
        for perturbation, split in sorted(self._perturbed):
            yield Perturb(needs=(Kind.PREPARE,), perturbation=perturbation, split=split)

    def needs_of(self, systems: Iterable[str]) -> tuple[str, ...]:
        """The stages after which these systems' models and validation outputs are there."""
        return tuple(
            Kind.PERTURBATIONS.named(name) if self._is_perturbed(name) else self._last(name)
            for name in systems
        )

    def _system(self, name: str, needs: tuple[str, ...]) -> Iterator[Stage]:
        study, system, space = self.study, self.study.trained()[name], self.spaces[name]
        needs = (Kind.PREPARE, *needs, *map(self._last, study.inputs_of(name).values()))
        if self._is_perturbed(name):
            order = study.perturbation_of(name)
            needs += (self._perturb(order, "train"), self._perturb(order, "validation"))
        if pretrains(study, name, space):
            needs += (self._perturb("random", "train"),)
        search = SearchStage(
            needs=needs,
            system=name,
            space=space,
            count=system.trials or len(space.cells),
            settings=system.search,
            parallel=system.search.parallel,
            candidates=study.ensemble.candidates if study.ensemble and name in combinable(study) else 0,
        )
        yield search
        count, with_winner = self._retraining(name)
        if count:
            yield Retrain(
                needs=(search.name,), system=name, space=space, count=count, with_winner=with_winner
            )

    def _retraining(self, name: str) -> tuple[int, bool]:
        """How many more models a system needs after its search, and whether the winner counts as one."""
        system = self.study.trained()[name]
        seeds = 1
        if summarizer := self.study.summarizers().get(name):
            seeds = summarizer.seeds or self.study.seeds
        search, trials = system.search, system.trials or len(self.spaces[name].cells)
        is_reduced = bool(search.documents or search.validation_documents or search.params)
        with_winner = not is_reduced and 1 in (seeds, trials)
        return (seeds - 1 if with_winner else seeds), with_winner

    def _last(self, name: str) -> str:
        """The stage that ends a system's training."""
        kind = Kind.TRAIN if self._retraining(name)[0] else Kind.SEARCH
        return kind.named(name)

    def _is_perturbed(self, name: str) -> bool:
        return self.study.perturbation_of(name) != "original"

    def _perturb(self, perturbation: str, split: str) -> str:
        """Ask for a perturbed corpus, and return the name of its stage."""
        self._perturbed.add((perturbation, split))
        return Kind.PERTURB.named(perturbation, split)


def _check_ensemble(study: Study) -> None:
    if ENSEMBLE in study.systems or ENSEMBLE in study.imports:
        raise InputError(f"The name {ENSEMBLE!r} is taken by the study's ensemble: give that system another.")
    if not combinable(study):
        raise InputError("An ensemble needs a system that is trained on unperturbed text.")


def _check_acyclic(stages: list[Stage]) -> None:
    try:
        graphlib.TopologicalSorter({stage.name: stage.needs for stage in stages}).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"The systems' inputs go in a circle: {' → '.join(error.args[1])}.") from None


def _leading_to(stages: list[Stage], name: str) -> list[Stage]:
    by_name = {stage.name: stage for stage in stages}
    if name not in by_name:
        raise unknown("stage", name, by_name)
    wanted, frontier = set(), {name}
    while frontier:
        wanted |= frontier
        frontier = {need for stage in frontier for need in by_name[stage].needs} - wanted
    return [stage for stage in stages if stage.name in wanted]
