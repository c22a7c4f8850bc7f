"""A system's search space: its parameters over the study's defaults, checked against its model.

The parameters that exist, and the values that each may take, are read from the `Config` dataclasses of the
model, its encoder and the trainer. A plug-in's are therefore checked like any other, before anything runs.
"""

import dataclasses
import functools
import itertools
import logging
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from search_spaces.distributions import Distribution, Option, Value, as_list
from search_spaces.schema import Study, TrainedSpec
from trainables.errors import InputError, unknown
from trainables.formats import digest, file_digest
from trainables.model_folder import ENSEMBLE, WEIGHTS, check_files, read_model_description
from trainables.registry import ENCODERS, MODELS, REGULARIZERS
from trainables.settings import Params, Range

Given = dict[str, Distribution | Value]  # parameters, as a study writes them

_COMBINATIONS_CHECKED = 2000
_adapter = functools.cache(TypeAdapter)

log = logging.getLogger("leadsum")


def configs(model: str, encoder: Any = None) -> list[Any]:
    """The `Config` classes of a `model`, of its `encoder` or else its default one, and of the trainer."""
    from trainables.training.config import Training

    own = MODELS[model].Config
    return [own, ENCODERS[encoder or own.encoder].Config, Training]


@functools.cache
def annotations(config: Any) -> dict[str, Any]:
    """The type of each field of a `config` class."""
    hints = typing.get_type_hints(config, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(config)}


def complete(model: str, params: Mapping[str, Any]) -> tuple[Params, dict[str, str]]:
    """Fill in the defaults.

    Args:
        model: Its name in the registry.
        params: A trial's parameters.

    Returns:
        Every setting that has an effect, and the reason why each of the others has none.
    """
    values: Params = {}
    ignored: dict[str, str] = {}
    seen: set[str] = set()
    for config in configs(model, params.get("encoder")):
        settings = config.from_params(params)
        reasons = settings.ignored()
        own = dataclasses.asdict(settings)
        of_encoder = ignored.keys() - seen  # a model may ignore settings of its encoder
        values |= {name: value for name, value in own.items() if name not in {*reasons, *of_encoder}}
        ignored |= reasons
        seen |= own.keys()
    return values, ignored


def notes(annotation: Any) -> Iterator[Any]:
    """What `Annotated` adds to a type, inside unions too."""
    yield from getattr(annotation, "__metadata__", ())
    if typing.get_origin(annotation) is not typing.Annotated:
        for inner in typing.get_args(annotation):
            yield from notes(inner)


@dataclass(frozen=True)
class StoredModel:
    """A saved model that systems are fine-tuned from."""

    folder: Path  # on the driver's node
    digest: str  # of its settings, weights and assets
    model: str
    params: Params
    tokenizer: str

    @classmethod
    def read(cls, folder: Path) -> "StoredModel":
        """An ensemble stands for its heaviest member, and LeadClassifySum for its late specialist."""
        stored = read_model_description(folder)
        check_files(folder, stored.get("files", {}))
        if stored["model"] == "lead_classify_sum":
            return cls.read(folder / "late")
        if stored["model"] == ENSEMBLE:
            return cls.read(_first_member(folder, stored.get("members")))
        if "params" not in stored or not (folder / WEIGHTS).is_file():
            raise InputError(f"{folder} holds the model `{stored['model']}`, with no weights to fine-tune.")
        files = {file.relative_to(folder).as_posix(): file_digest(file) for file in trained_files(folder)}
        content = digest(stored["model"], stored["params"], files)
        return cls(folder, content, stored["model"], stored["params"], stored["tokenizer"])


def trained_files(folder: Path) -> list[Path]:
    """What fine-tuning reads of the model in `folder`: its weights and its assets."""
    assets = (file for file in (folder / "assets").rglob("[!.]*") if file.is_file())
    return [folder / WEIGHTS, *sorted(assets)]


def _first_member(folder: Path, members: object) -> Path:
    match members:
        case [{"folder": str(name)}, *_] if folder.resolve() in (folder / name).resolve().parents:
            return folder / name
    raise InputError(f"The ensemble in {folder} is damaged: its first member is no folder within it.")


@dataclass(frozen=True)
class Space:
    """The parameters of one system: each a value, or a distribution that its trials draw from."""

    model: str
    given: Given
    initial: StoredModel | None = None  # that its trials are fine-tuned from
    portfolio: tuple[Params, ...] = ()  # values of the searched parameters, to try first

    @property
    def searched(self) -> dict[str, Distribution]:
        return {n: d for n, d in self.given.items() if isinstance(d, Distribution) and d.kind != "value"}

    @property
    def starts(self) -> Params:
        return {name: d.start for name, d in self.searched.items() if d.has_start}

    @property
    def first_settings(self) -> list[Params]:
        """The entries of the portfolio over the `start` values. With no portfolio, those values alone."""
        return [self.starts | entry for entry in self.portfolio or [{}]]

    @functools.cached_property
    def cells(self) -> list[Params]:
        """Each distinct combination of the grids, that of the `start`s first. With none, one empty cell."""
        grids = {name: d for name, d in self.searched.items() if d.grid}
        options = [sorted(d.values, key=lambda v, d=d: v != d.start) for d in grids.values()]  # type: ignore[misc]
        distinct: dict[str, Params] = {}
        for values in itertools.product(*options):
            cell = dict(zip(grids, values, strict=True))
            trials = [*map(self.effective, self.combinations(cell))] if grids else []
            distinct.setdefault(digest(trials), cell)
        return list(distinct.values())

    def draw(self, choose: Callable[[str, Distribution], Option]) -> Params:
        """One trial's parameters. `choose` is asked only for the distributions whose `when` holds."""
        params: Params = {
            name: given for name, given in self.given.items() if not isinstance(given, Distribution)
        }
        distributions = [(name, d) for name, d in self.given.items() if isinstance(d, Distribution)]
        for name, distribution in sorted(distributions, key=lambda item: bool(item[1].when)):
            if not distribution.when or distribution.applies(complete(self.model, params)[0]):
                params[name] = (
                    distribution.value if distribution.kind == "value" else choose(name, distribution)
                )
        return params

    def effective(self, params: Params) -> Params:
        """Without those that the others leave with no effect."""
        used = complete(self.model, params)[0]
        return {name: value for name, value in params.items() if name in used}

    def combinations(self, fixed: Params | None = None) -> Iterator[Params]:
        """A trial for each combination of the options that `fixed` leaves open. A range is at its low end."""
        options = {name: d.values[:1] if d.is_range else d.values for name, d in self.searched.items()}
        options |= {name: [value] for name, value in (fixed or {}).items()}
        for values in itertools.islice(itertools.product(*options.values()), _COMBINATIONS_CHECKED):
            picked = dict(zip(options, values, strict=True))
            yield self.draw(lambda name, _, picked=picked: picked[name])  # type: ignore[misc]

    def options(self, name: str) -> list[Value]:
        """The values that a parameter may take, or a range's ends. It is [None] for one that is not given."""
        given = self.given.get(name)
        return given.values if isinstance(given, Distribution) else [given]

    def annotations(self) -> dict[str, Any]:
        """The type of each parameter that some trial may take."""
        every = (config for encoder in self.options("encoder") for config in configs(self.model, encoder))
        return {name: annotation for config in every for name, annotation in annotations(config).items()}

    def describe(self) -> Params:
        """As JSON."""
        return {
            name: given.model_dump(exclude_unset=True) if isinstance(given, Distribution) else given
            for name, given in self.given.items()
        }


def build_spaces(study: Study, fixed: dict[str, Given] | None = None) -> dict[str, Space]:
    """The space of each system that is trained, by name. The study's plug-ins must have been loaded.

    Args:
        study: The study.
        fixed: By system, values that replace the study's.
    """
    spaces = {name: _build(study, name, (fixed or {}).get(name, {})) for name in study.trained()}
    known = {name for space in spaces.values() for name in space.annotations()}
    for name in study.defaults.keys() - {name for space in spaces.values() for name in space.given}:
        if name in known:
            raise InputError(f"defaults.{name} has no effect on any system of the study. Remove it.")
        raise InputError(f"defaults.{name}: {unknown('parameter', name, known)}")
    return spaces


def _build(study: Study, name: str, fixed: Given) -> Space:
    system, key = study.trained()[name], study.key_of(name)
    space = Space(system.model, {**study.defaults, **system.params, **fixed})
    try:
        _check_role(study, name)
        known = space.annotations()
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    fidelities = system.search.fidelities()
    own = {f"{key}.params.{p}": (p, given) for p, given in system.params.items()}
    for where, fidelity in fidelities.items():
        own |= {f"{key}.{where}.params.{p}": (p, given) for p, given in fidelity.params.items()}
    inherited = {f"defaults.{p}": (p, given) for p, given in study.defaults.items() if p in known}
    for where, (parameter, given) in (inherited | own).items():
        _check_parameter(where, parameter, given, known, own=where in own)
    space = replace(space, given={p: _typed(g, known[p]) for p, g in space.given.items() if p in known})
    used, reasons = _effects(space, [system.search.params | f.params for f in fidelities.values()], key)
    for where, (parameter, given) in own.items():
        is_optional = given is None or (isinstance(given, Distribution) and given.when)
        if parameter not in used and not is_optional:
            raise InputError(f"{where} has no effect: {reasons.get(parameter, 'its encoder is not chosen')}.")
    space = replace(space, given={p: given for p, given in space.given.items() if p in used})
    _check_search(space, system, key)
    entries = (_entry(space, entry, f"{key}.portfolio.{i}") for i, entry in enumerate(system.portfolio))
    return replace(space, portfolio=tuple(entries))


def _typed(given: Any, annotation: Any) -> Any:
    """A logarithmic range takes steps of 1 where the setting is a whole number."""
    if isinstance(given, Distribution) and given.loguniform:
        try:
            _adapter(annotation).validate_python(given.loguniform[0], strict=True)
        except ValidationError:
            return given.model_copy(update={"step": 1})
    return given


def _check_search(space: Space, system: TrainedSpec, key: str) -> None:
    if (system.portfolio or system.search.rungs) and any(d.grid for d in space.searched.values()):
        raise InputError(f"{key}: a grid trains every cell, so it takes no portfolio or rungs. Use a choice.")
    if system.search.rungs and system.trials == 1:
        raise InputError(
            f"{key}.trials must be at least 2 with rungs: the first setting is always trained in full, "
            "and so is the winner of the rungs."
        )
    for number, rung in enumerate(system.search.rungs):
        if not (rung.documents or rung.validation_documents or rung.params):
            raise InputError(
                f"{key}.search.rungs.{number} is no cheaper than the full training, which is not listed. "
                "Give it documents, validation_documents or params."
            )


def _entry(space: Space, entry: Params, where: str) -> Params:
    """A checked entry of the portfolio. A value in `params` wins, so that `--set` can fix any parameter."""
    known, kept = space.annotations(), {}
    for name, value in entry.items():
        if name not in known:
            raise InputError(f"{where}: {unknown('parameter', name, known)}")
        if name not in space.given:
            raise InputError(f"{where}.{name} is not searched. Give it a range or a choice in params.")
        _check_option(f"{where}.{name}", value, known[name])
        if not (given := space.searched.get(name)):
            if [value] != space.options(name):
                log.warning(
                    "%s.%s is passed over: %s is fixed at %s.", where, name, name, *space.options(name)
                )
        elif given.holds(value):
            kept[name] = value
        else:
            steps = f" in steps of {given.step:g}" if given.step else ""
            raise InputError(f"{where}.{name} must lie in {given.values}{steps}, but got {value!r}.")
    try:
        trials = [*map(space.effective, space.combinations(space.starts | kept))]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    for name in kept:
        if not all(name in trial for trial in trials):
            raise InputError(f"{where}.{name} may have no effect. Give the entry the values that it needs.")
    return kept


def _effects(space: Space, during_search: list[Params], key: str) -> tuple[set[str], dict[str, str]]:
    """The parameters that some trial uses, and the reasons why others go unused."""
    used: set[str] = set()
    reasons: dict[str, str] = {}
    try:
        for params in space.combinations():
            for variant in (params, *(params | cheaper for cheaper in during_search)):
                values, ignored = complete(space.model, variant)
                used |= variant.keys() & values.keys()
                reasons |= ignored
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    return used, reasons


def _check_parameter(where: str, name: str, given: Any, known: dict[str, Any], own: bool) -> None:
    if name not in known:
        raise InputError(f"{where}: {unknown('parameter', name, known)}")
    given = _typed(given, known[name])
    for value in given.values if isinstance(given, Distribution) else [given]:
        _check_option(where, value, known[name])
    if isinstance(given, Distribution) and given.is_whole and given.has_start:
        _check_option(f"{where}.start", given.start, known[name])
    for other, wanted in given.when.items() if isinstance(given, Distribution) and own else ():
        if other not in known:
            raise InputError(f"{where}.when: {unknown('parameter', other, known)}")
        for value in as_list(wanted):
            _check_option(f"{where}.when.{other}", value, known[other])


def _check_option(where: str, value: Option, annotation: Any) -> None:
    """A list stands for a tuple too: YAML has none, and a frozen `Config` needs one for its default."""
    if isinstance(value, list):
        with suppress(InputError):
            _check_value(where, tuple(value), annotation)
            return
    _check_value(where, value, annotation)


def _check_value(key: str, value: Any, annotation: Any) -> None:
    try:
        _adapter(annotation).validate_python(value, strict=True)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input should be ")
        raise InputError(f"{key} must be {rule}, but got {value!r}.") from None
    for rule in notes(annotation):
        if isinstance(rule, Range) and isinstance(value, int | float) and value not in rule:
            raise InputError(f"{key} must be {rule}, but got {value!r}.")


def _check_role(study: Study, name: str) -> None:
    system, is_classifier = study.trained()[name], name in study.classifiers()
    model = MODELS[system.model]
    if hasattr(model, "pick") == is_classifier:
        raise InputError(f"{system.model} is not a {'classifier' if is_classifier else 'summariser'}.")
    if is_classifier and any(own.validation_documents for own in system.search.fidelities().values()):
        raise InputError("A classifier is scored on the whole validation split: remove validation_documents.")
    if set(getattr(system, "inputs", ())) != set(model.inputs):
        wanted = ", ".join(f"{role}: SYSTEM" for role in model.inputs)
        raise InputError(f"{system.model} takes " + (f"inputs: {{{wanted}}}." if wanted else "no inputs."))
    for role, needed in model.input_models.items():
        other = study.inputs_of(name)[role]
        if (found := study.systems[other].model) != needed:
            raise InputError(f"The {role} of {system.model} must be a {needed} system; {other} is a {found}.")


def json_schema() -> dict[str, Any]:
    """A study file's JSON Schema, with the parameters named, for editors to complete and check it."""
    schema = Study.model_json_schema()
    schema["required"].remove("name")  # the file's name stands in
    schema["$defs"]["Parameters"] = {"type": "object", "properties": _parameter_schemas()}
    schema["properties"]["defaults"] = {"$ref": "#/$defs/Parameters"}
    for kind in ("System", "SummarizerSpec", "ClassifierSpec"):
        properties = schema["$defs"][kind]["properties"]
        properties["params"] = {"$ref": "#/$defs/Parameters"}
        properties["model"]["examples"] = MODELS.names()
    return schema


def _parameter_schemas() -> dict[str, Any]:
    """Plug-ins add parameters, so others are allowed."""
    values: dict[str, Any] = {}
    for config in (c for model in MODELS.names() for name in ENCODERS.names() for c in configs(model, name)):
        values |= {
            name: TypeAdapter(annotation).json_schema() for name, annotation in annotations(config).items()
        }
    values["encoder"]["examples"], values["regularizer"]["examples"] = ENCODERS.names(), REGULARIZERS.names()
    return {
        name: {"anyOf": [value, {"$ref": "#/$defs/Distribution"}]} for name, value in sorted(values.items())
    }
