"""A study's stages, and what each waits for. When resources are short, the earlier goes first."""

import graphlib
from collections.abc import Iterable, Iterator

from orchestrator.report.stage import WriteReport
from orchestrator.stages.analyses import ClassifierFit, Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.imported import Import, read_predictions
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.retraining import Retrain, TrainFolds
from orchestrator.stages.search import SearchStage
from orchestrator.stages.sweep import Sweep
from orchestrator.stages.tasks import predicts_gain, pretrains
from orchestrator.stages.testing import ScoreTest
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.errors import InputError, unknown


def plan_stages(
    study: Study, spaces: dict[str, Space], source: str | None, until: str | None = None
) -> list[Stage]:
    """`until="assemble"` leaves out what reads the test split; any other stage, all that it does not need."""
    planner = _Planner(study, spaces)
    stages = [*planner.training(), *planner.analyses()]
    stages = [Prepare(name="prepare", source=source), *_perturbed_corpora(stages), *stages]
    stages.append(Assemble(name="assemble", needs=planner.needs_of(study.trained())))
    if until != "assemble":
        stages.append(ScoreTest(name="test", needs=("assemble",)))
        for name, files in study.imports.items():
            stages.append(
                Import(name=f"import/{name}", needs=("test",), predictions=read_predictions(name, files))
            )
    stages.append(WriteReport(name="report", needs=tuple(stage.name for stage in stages)))
    _check_acyclic(stages)
    return stages if until in (None, "assemble", "test") else _leading_to(stages, str(until))


class _Planner:
    def __init__(self, study: Study, spaces: dict[str, Space]) -> None:
        self.study, self.spaces = study, spaces

    def training(self) -> Iterator[Stage]:
        study, assembly = self.study, self.study.assembly
        for name in study.systems:
            yield from self._system(name, ())
        if not assembly:
            return
        swept = assembly.sweep or assembly.base
        yield Sweep(
            name="sweep", system=swept, needs=self.needs_of(study.systems if swept == "best" else [swept])
        )
        yield from self._system("late", ("sweep",))
        if any(predicts_gain(self.spaces[name]) for name in study.classifiers()):
            space = self.spaces["late"]
            yield TrainFolds(
                name="folds/train", needs=("search/late",), system="late", space=space, count=assembly.folds
            )
            yield SummarizeFolds(name="folds/summarize", needs=("folds/train",))
        for name in study.classifiers():
            folds = ("folds/summarize",) if predicts_gain(self.spaces[name]) else ()
            yield from self._system(name, (*self.needs_of(["late"]), *folds))
        if assembly.early:
            yield from self._system("early", ("sweep",))

    def analyses(self) -> Iterator[Stage]:
        study, corpora = self.study, tuple(f"perturb/{name}/validation" for name in PERTURBATIONS[1:])
        for name in study.systems:
            if self._is_perturbed(name) or name in study.analyses.perturbations:
                yield Perturbations(
                    name=f"perturbations/{name}", needs=(self._last(name), *corpora), system=name
                )
            if settings := study.analyses.ranking:
                yield RankSummaries(
                    name=f"ranking/{name}", needs=(self._last(name),), system=name, settings=settings
                )
        if study.assembly:
            yield ClassifierFit(name="classifier_fit", needs=self.needs_of(study.classifiers()))

    def needs_of(self, systems: Iterable[str]) -> tuple[str, ...]:
        """The stages after which these systems' models and validation outputs are there."""
        return tuple(
            f"perturbations/{name}" if self._is_perturbed(name) else self._last(name) for name in systems
        )

    def _system(self, name: str, needs: tuple[str, ...]) -> Iterator[Stage]:
        system, space = self.study.trained()[name], self.spaces[name]
        needs = ("prepare", *needs, *map(self._last, getattr(system, "inputs", {}).values()))
        if self._is_perturbed(name):
            needs += tuple(
                f"perturb/{self.study.systems[name].perturbation}/{s}" for s in ("train", "validation")
            )
        if pretrains(self.study, name, space):
            needs += ("perturb/random/train",)
        search, trials = system.search, system.trials or len(space.cells)
        yield SearchStage(
            name=f"search/{name}", needs=needs, system=name, space=space, count=trials,
            settings=search, parallel=search.parallel,
        )  # fmt: skip
        count, with_winner = self._retraining(name)
        if count:
            yield Retrain(
                name=f"train/{name}", needs=(f"search/{name}",), system=name, space=space,
                count=count, with_winner=with_winner,
            )  # fmt: skip

    def _retraining(self, name: str) -> tuple[int, bool]:
        """How many more models a system needs after its search, and whether the winner counts as one."""
        system = self.study.trained()[name]
        seeds = (
            (getattr(system, "seeds", None) or self.study.seeds) if name in self.study.summarizers() else 1
        )
        search, trials = system.search, system.trials or len(self.spaces[name].cells)
        is_reduced = bool(search.documents or search.validation_documents or search.params)
        with_winner = not is_reduced and 1 in (seeds, trials)
        return seeds - with_winner, with_winner

    def _last(self, name: str) -> str:
        return f"train/{name}" if self._retraining(name)[0] else f"search/{name}"

    def _is_perturbed(self, name: str) -> bool:
        return name in self.study.systems and self.study.systems[name].perturbation != "original"


def _perturbed_corpora(stages: list[Stage]) -> list[Stage]:
    names = sorted({need for stage in stages for need in stage.needs if need.startswith("perturb/")})
    return [
        Perturb(name=n, needs=("prepare",), perturbation=n.split("/")[1], split=n.split("/")[2])
        for n in names
    ]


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
