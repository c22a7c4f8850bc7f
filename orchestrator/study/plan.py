"""JOINED:
What a study names outside itself: plug-ins, word vectors, pretrained models and a model to fine-tune.

A study's stages, and what each waits for. When resources are short, the earlier goes first.

From what the user typed to a checked study and its stages. Nothing is written yet.
"""

import graphlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.report.stage import WriteReport
from orchestrator.stages.analyses import ClassifierFit, Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.context import Kind
from orchestrator.stages.ensemble import ChooseEnsemble, combinable
from orchestrator.stages.imported import Import, read_predictions
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.refit import Merge, Refit
from orchestrator.stages.routing import Sweep
from orchestrator.stages.search import Retrain, SearchStage, TrainFolds
from orchestrator.stages.testing import ScoreTest
from orchestrator.stages.trials import predicts_gain, pretrains
from orchestrator.storage import Storage, localize
from search_spaces.init_from import EarlierStudy, fine_tuning_spaces, started_spaces
from search_spaces.schema import Study
from search_spaces.spaces import Space, StoredModel, build_spaces, complete, notes, trained_files
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.corpus.readers import corpus_files
from trainables.errors import InputError, unknown
from trainables.formats import digest, file_digest
from trainables.model_folder import DESCRIPTION, ENSEMBLE
from trainables.plugins import load_plugin


def read_plugins(paths: Iterable[str]) -> dict[str, str]:
    """Source by file name."""
    sources: dict[str, str] = {}
    for path in (Path(localize(given)) for given in paths):
        name = f"{path.stem}.py"
        if name in sources:
            raise InputError(f"Two plug-ins are called {name}: rename one.")
        try:
            sources[name] = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"Cannot read the plug-in {path}: {getattr(error, 'strerror', error)}."
            ) from error
    return sources


def find_revisions(spaces: Iterable[Space]) -> dict[str, str]:
    """For each file or model that a parameter names, what stands for its content. Fails if one is missing."""
    named: dict[str, str] = {}
    initial: dict[str, str] = {}
    for space in spaces:
        if space.initial:  # it holds all that it once took from other files
            initial[str(space.initial.folder)] = space.initial.digest
        else:
            named.update(_named(space))
    return {value: _revision(value, kind) for value, kind in sorted(named.items())} | initial


def copy_files(storage: Storage, revisions: dict[str, str]) -> dict[str, str]:
    """Nodes that share no disk get the named files through the storage, unless those are on S3 already.

    A model to fine-tune is copied into a local storage too, since it may lie in the driver's own cache.
    """
    files = {value: _to_copy(storage, Path(value)) for value in revisions if Path(value).exists()}
    copies = {value: f"inputs/{revisions[value]}" for value in files if files[value]}
    stored = storage.list("inputs") if copies else {}
    for value, location in copies.items():
        for file in files[value]:
            name = f"{location}/{file.relative_to(value)}".removesuffix("/.")
            if name not in stored:
                storage.write_file(name, file)
    return copies


def _to_copy(storage: Storage, path: Path) -> list[Path]:
    if not (path / DESCRIPTION).is_file():
        return [] if storage.is_local else _files(path)
    if path.resolve().is_relative_to(storage.path("").resolve()):
        raise InputError(
            f"init_from names a model of this very study, {storage.location}, which the run would replace. "
            "Choose another --out."
        )
    return trained_files(path)


def _named(space: Space) -> Iterator[tuple[str, str]]:
    annotations = space.annotations()
    for params in space.combinations():
        for name, value in complete(space.model, params)[0].items():
            yield from (
                (value, note) for note in notes(annotations[name]) if note in ("file", "model") and value
            )


def _revision(value: str, kind: str) -> str:
    path = Path(localize(value) if "://" in value else value)
    if path.is_file() or (kind == "model" and (path / "config.json").is_file()):
        return digest([file_digest(file) for file in _files(path)])
    if kind == "file":
        raise InputError(
            f"{value} is a folder, not a file." if path.is_dir() else f"The file {value} does not exist."
        )
    if "://" in value:
        raise InputError(f"{value} is not a model's folder: it has no config.json.")
    return _hub_revision(value)


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for file in path.glob("[!.]*") if file.is_file())


def _hub_revision(name: str) -> str:
    from trainables.encoders.hub import current_commit

    return f"{name}@{current_commit(name)}"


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


log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class StudyPlan:
    study: Study
    source: str | None  # the corpus on this node; None is the embedded sample
    plugins: dict[str, str]
    spaces: dict[str, Space]
    stages: list[Stage]


def build_plan(
    study: Study,
    until: str | None = None,
    needs_data: bool = True,
    origin: StoredModel | EarlierStudy | None = None,
) -> StudyPlan:
    """`origin` is what the study's `init_from` names: see `api.init_from.find_origin`."""
    source = _source(study, needs_data)
    plugins = read_plugins(study.plugins)
    for name, code in plugins.items():
        load_plugin(name, code)
    spaces = _spaces(study, origin)
    return StudyPlan(study, source, plugins, spaces, plan_stages(study, spaces, source, until))


def _spaces(study: Study, origin: StoredModel | EarlierStudy | None) -> dict[str, Space]:
    if isinstance(origin, StoredModel):
        return fine_tuning_spaces(study, origin)
    if isinstance(origin, EarlierStudy):
        return started_spaces(study, origin)
    assert study.init_from is None, "a study with init_from needs its origin"
    return build_spaces(study)


def _source(study: Study, needs_data: bool) -> str | None:
    if study.data.path is not None:
        source = localize(study.data.path) if study.data.path else ""
        corpus_files(source)
        return str(Path(source))
    if needs_data and not study.data.sample:
        raise InputError(f"The study {study.name} needs a corpus: pass --data PATH.")
    return None
