"""From a study's settings to its stages, and what each waits for. Planning writes nothing.

The order of the stages is their priority: when workers are scarce, the jobs of an earlier one go first.
"""

import graphlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.report.stage import WriteReport
from orchestrator.stages.analyses import ClassifierFit, Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.costs import CostModel, Sizes
from orchestrator.stages.cross_validation import CrossValidate, MergeIntoFolds
from orchestrator.stages.ensemble import ChooseEnsemble, combinable
from orchestrator.stages.imported import Import, read_predictions
from orchestrator.stages.metrics import ScoreMetric
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.refit import Merge, Refit
from orchestrator.stages.routing import Sweep
from orchestrator.stages.search import Retrain, SearchStage, TrainFolds
from orchestrator.stages.testing import ScoreTest
from orchestrator.stages.training import predicts_gain, pretrains
from orchestrator.storage import localize
from orchestrator.study.inputs import read_plugins
from search_spaces.init_from import EarlierStudy, fine_tuning_spaces, started_spaces
from search_spaces.schema import CrossValidation, Study
from search_spaces.spaces import Space, StoredModel, build_spaces
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.corpus.readers import corpus_files
from trainables.errors import InputError, unknown
from trainables.metrics import Metric, find_metrics
from trainables.model_folder import ENSEMBLE
from trainables.rouge.scores import ROUGE_NAMES

Origin = StoredModel | EarlierStudy | None  # what a study's `init_from` names


@dataclass(frozen=True)
class StudyPlan:
    """A study that has been checked, with its stages."""

    study: Study
    source: str | None  # the corpus on this node; None is the embedded sample
    plugins: dict[str, str]  # source by file name
    spaces: dict[str, Space]  # by system
    stages: list[Stage]  # of which the first is `prepare`

    def costs(self, sizes: Sizes) -> CostModel:
        return CostModel(self.study, self.spaces, sizes)


def build_plan(
    study: Study, until: str | None = None, needs_data: bool = True, origin: Origin = None
) -> StudyPlan:
    """Check a study against its data and its plug-ins, and list its stages.

    Args:
        study: Its settings.
        until: The stage to stop at. With `assemble`, only what reads the test split is left out. With an
            earlier stage, all that it does not need is.
        needs_data: Whether a study without a corpus is an error. For a dry run it is not.
        origin: What its `init_from` names.
    """
    source = _source(study, needs_data)
    plugins = read_plugins(study.plugins)
    metrics = find_metrics(plugins)  # which runs them
    _check_objective(study, metrics)
    spaces = _spaces(study, origin)
    stages = _Planner(study, spaces).stages(source, metrics, with_test=until != "assemble")
    _check_acyclic(stages)
    if until is not None and until not in ("assemble", "test"):
        stages = _leading_to(stages, until)
    return StudyPlan(study, source, plugins, spaces, stages)


class _Planner:
    def __init__(self, study: Study, spaces: dict[str, Space]) -> None:
        self.study, self.spaces = study, spaces
        self._perturbed: set[tuple[str, str]] = set()  # the perturbations and splits that stages need

    def stages(self, source: str | None, metrics: dict[str, Metric], with_test: bool) -> list[Stage]:
        study, trained = self.study, [*self._training(), *self._analyses()]
        perturbed = [
            Perturb(needs=("prepare",), perturbation=perturbation, split=split)
            for perturbation, split in sorted(self._perturbed)
        ]
        stages = [Prepare(source=source), *perturbed, *trained]
        to_assemble = self._needs_of(study.trained())
        if study.cross_validation:
            stages += self._cross_validation(study.cross_validation)
            to_assemble += tuple(f"cross_validate/{name}" for name in study.systems)
        if study.ensemble:
            _check_ensemble(study)
            stages.append(ChooseEnsemble(needs=self._needs_of(combinable(study))))
            to_assemble += ("ensemble",)
        stages.append(Assemble(needs=to_assemble))
        if study.refit and not study.cross_validation:
            stages.append(Merge(needs=("prepare",)))
        if study.refit:
            stages.append(Refit(needs=("assemble", "merge"), spaces=self.spaces))
        if with_test:
            stages.append(ScoreTest(needs=("refit" if study.refit else "assemble",)))
            for name, files in study.imports.items():
                stages.append(Import(system=name, needs=("test",), predictions=read_predictions(name, files)))
        imports = tuple(stage for stage in stages if isinstance(stage, Import))
        splits, last = (("validation", "test"), "test") if with_test else (("validation",), "assemble")
        stages += [
            ScoreMetric(needs=(last,), metric=m, splits=splits, imports=imports) for m in metrics.values()
        ]
        return [*stages, WriteReport(needs=tuple(stage.name for stage in stages))]

    def _training(self) -> Iterator[Stage]:
        study, assembly = self.study, self.study.assembly
        for name in study.systems:
            yield from self._system(name, ())
        if not assembly:
            return
        swept = assembly.sweep or assembly.base
        yield Sweep(system=swept, needs=self._needs_of(study.systems if swept == "best" else [swept]))
        yield from self._system("late", ("sweep",))
        if any(predicts_gain(self.spaces[name]) for name in study.classifiers()):
            yield TrainFolds(
                needs=("search/late",), system="late", space=self.spaces["late"], count=assembly.folds
            )
            yield SummarizeFolds(needs=("folds/train",))
        for name in study.classifiers():
            folds = ("folds/summarize",) if predicts_gain(self.spaces[name]) else ()
            yield from self._system(name, (*self._needs_of(["late"]), *folds))
        if assembly.early:
            yield from self._system("early", ("sweep",))

    def _cross_validation(self, settings: CrossValidation) -> Iterator[Stage]:
        if key := self.study.needs_validation_split():
            raise InputError(f"cross_validation cannot be combined with {key}: set one of them to null.")
        yield MergeIntoFolds(needs=("prepare",), folds=settings.folds)
        for name in self.study.systems:
            yield CrossValidate(
                needs=("merge", f"search/{name}"),
                system=name,
                space=self.spaces[name],
                count=settings.folds * len(settings.shares),
                settings=settings,
            )

    def _analyses(self) -> Iterator[Stage]:
        study = self.study
        for name in study.systems:
            if self._is_perturbed(name) or name in study.analyses.perturbations:
                corpora = [self._perturb(order, "validation") for order in PERTURBATIONS[1:]]
                yield Perturbations(needs=(self._last(name), *corpora), system=name)
            if settings := study.analyses.ranking:
                yield RankSummaries(needs=(self._last(name),), system=name, settings=settings)
        if study.assembly:
            yield ClassifierFit(needs=self._needs_of(study.classifiers()))

    def _needs_of(self, systems: Iterable[str]) -> tuple[str, ...]:
        """The stages after which these systems' models and validation outputs are there."""
        return tuple(
            f"perturbations/{name}" if self._is_perturbed(name) else self._last(name) for name in systems
        )

    def _system(self, name: str, needs: tuple[str, ...]) -> Iterator[Stage]:
        """A system's search, and its retraining if it needs one."""
        study, system, space = self.study, self.study.trained()[name], self.spaces[name]
        needs = ("prepare", *needs, *map(self._last, study.inputs_of(name).values()))
        if self._is_perturbed(name):
            order = study.perturbation_of(name)
            needs += (self._perturb(order, "train"), self._perturb(order, "validation"))
        if pretrains(study, name, space):
            needs += (self._perturb("random", "train"),)
        search = SearchStage(
            needs=needs,
            system=name,
            space=space,
            count=system.trial_count(len(space.cells)),
            settings=system.search,
            parallel=system.search.parallel,
            candidates=study.ensemble.candidates if study.ensemble and name in combinable(study) else 0,
        )
        yield from (*search.rungs(), search)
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
        search, trials = system.search, system.trial_count(len(self.spaces[name].cells))
        is_reduced = bool(search.documents or search.validation_documents or search.params)
        with_winner = not is_reduced and 1 in (seeds, trials)
        return (seeds - 1 if with_winner else seeds), with_winner

    def _last(self, name: str) -> str:
        """The stage that ends a system's training."""
        return f"train/{name}" if self._retraining(name)[0] else f"search/{name}"

    def _is_perturbed(self, name: str) -> bool:
        return self.study.perturbation_of(name) != "original"

    def _perturb(self, perturbation: str, split: str) -> str:
        """Ask for a perturbed corpus, and return the name of its stage."""
        self._perturbed.add((perturbation, split))
        return f"perturb/{perturbation}/{split}"


def _source(study: Study, needs_data: bool) -> str | None:
    if study.data.path is not None:
        source = localize(study.data.path) if study.data.path else ""
        corpus_files(source)
        return str(Path(source))
    if needs_data and not study.data.sample:
        raise InputError(f"The study {study.name} needs a corpus: pass --data PATH.")
    return None


def _spaces(study: Study, origin: Origin) -> dict[str, Space]:
    if isinstance(origin, StoredModel):
        return fine_tuning_spaces(study, origin)
    if isinstance(origin, EarlierStudy):
        return started_spaces(study, origin)
    assert study.init_from is None, "a study with init_from needs its origin"
    return build_spaces(study)


def _check_objective(study: Study, metrics: dict[str, Metric]) -> None:
    if (name := study.objective.metric) is not None and name not in metrics:
        raise InputError(f"objective: {unknown('metric', name, [*metrics, *ROUGE_NAMES, 'mean'])}")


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
        frontier = {
            n for stage in frontier for n in (*by_name[stage].needs, *by_name[stage].follows)
        } - wanted
    return [stage for stage in stages if stage.name in wanted]
