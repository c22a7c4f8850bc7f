"""From a name or a file, and settings, to a checked `Study`."""

import re
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from search_spaces.objective import spelt_out
from search_spaces.scale import shrink
from search_spaces.schema import Study
from search_spaces.syntax import assign, parse_setting, plain, read_yaml
from trainables.errors import InputError, unknown
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT

BUILT_IN = Path(__file__).with_name("studies")
RESERVED = re.compile(r"lead|random|oracle(_classifier)?|best|late|early|classifier|lead_classify_sum.*")
_MOST = {"sentences": MOST_PICKS, "max_sentences": WHOLE_DOCUMENT}
Settings = Mapping[str, Any] | Iterable[str]  # dotted keys and values, or KEY=VALUE
Source = str | Path | Mapping[str, Any]


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def study_file(name: str | Path) -> Path:
    if str(name) in built_in_studies():
        return BUILT_IN / f"{name}.yaml"
    if (path := Path(name).expanduser()).exists() or path.suffix or len(path.parts) > 1:
        return path.absolute()
    raise unknown("study", str(name), built_in_studies())


def load_study(source: Source, settings: Settings = ()) -> Study:
    """A path in a file is relative to that file; one in a setting, to the working directory."""
    changes = list(settings.items() if isinstance(settings, Mapping) else map(parse_setting, settings))
    if isinstance(source, Mapping):
        raw = plain(source, "The study")
    else:
        path = study_file(source)
        encoding = "utf-8" if path.parent == BUILT_IN else dict(changes).get("data.encoding")
        raw = {"name": re.sub(r"[^\w.\-]", "_", path.stem), **read_yaml(path, encoding)}
        _anchor_paths(raw, path.parent)
    if dict(changes).get("scale", raw.get("scale")) == "smoke":
        _validate(raw)
        shrink(raw)
    for key, value in changes:
        if key.startswith("objective."):  # it changes what a short form says, and keeps the rest
            with suppress(ValueError):
                raw["objective"] = spelt_out(raw.get("objective"))
        assign(raw, key, value)
    _anchor_paths(raw, Path.cwd())
    study = _validate(raw)
    _check_names(study)
    _check_objective(study)
    return study


def _anchor_paths(node: Any, folder: Path, key: str = "") -> Any:
    """Make paths absolute, in place. A parameter's text is a path only if it names something there."""
    if isinstance(node, dict | list):
        for name, child in list(node.items() if isinstance(node, dict) else enumerate(node)):
            node[name] = _anchor_paths(child, folder, f"{key}.{name}")
    elif isinstance(node, str) and node and "://" not in node:
        path = folder / Path(node).expanduser() if node.startswith("~/") else folder / node
        if re.fullmatch(r"\.(data\.path|plugins\.\d+|imports\..+)", key):
            return str(path)
        if key == ".init_from" and (node.startswith("~/") or (folder / node.split("/")[0]).exists()):
            return str(path)  # or else it names a model on the Hub, or in a registry
        if re.search(r"\.(glove|pretrained|word_vectors)(\.|$)", key) and path.exists():
            return str(path)
    return node


def _validate(raw: dict[str, Any]) -> Study:
    if isinstance(raw.get("name"), int | float):
        raw["name"] = str(raw["name"])
    try:
        return Study.model_validate(_without_nulls(raw))
    except ValidationError as error:
        # A misspelt key is also a missing one, and the former says more.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(first) from None


def _without_nulls(node: dict[str, Any]) -> dict[str, Any]:
    """`key: null` drops a system or leaves a key at its default. A misspelt key stays, to be refused."""
    kept = {}
    for key, value in node.items():
        if value is not None or key not in Study.model_fields:
            is_named = key in ("systems", "imports") and isinstance(value, dict)
            kept[key] = (
                {name: entry for name, entry in value.items() if entry is not None} if is_named else value
            )
    return kept


def _explain(problem: Any) -> InputError:
    steps = [str(step) for step in problem["loc"]]
    shown = steps[: steps.index("<value>")] if "<value>" in steps else steps
    key = ".".join(step for step in shown if step not in ("<distribution>", "[key]"))
    if problem["type"] == "extra_forbidden":
        return InputError(f"{key}: {unknown('key', steps[-1], _keys_at(steps[:-1]))}")
    if steps[0] in _MOST:
        return InputError(
            f"{steps[0]} must be auto, or from 1 to {_MOST[steps[0]]:,}, but got {problem['input']!r}."
        )
    if problem["type"] == "missing":
        return InputError(f"The study needs the key {key}.")
    if problem["type"] == "value_error":
        return InputError(f"{key}: {problem['ctx']['error']}.")
    rule = problem["msg"][0].lower() + problem["msg"][1:]
    if "<value>" in steps:
        rule = "a parameter is one value, or a distribution such as {choice: [1, 2]}"
    elif problem["type"] == "string_pattern_mismatch":
        rule = "a name is also a folder's, so it holds only letters, digits, _, - and ."
    elif problem["type"] == "model_type":
        rule = "input should be a mapping of keys to values"
    return InputError(f"{key}: {rule}, but got {problem['input']!r}.")


def _keys_at(steps: list[str]) -> list[str]:
    model: Any = Study
    for step, previous in zip(steps, [None, *steps], strict=False):
        if step in model.model_fields and previous not in ("systems", "classifiers", "imports", "params"):
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)


def _check_objective(study: Study) -> None:
    if study.objective.measure == "recall" and study.words is None:
        raise InputError(
            "objective: recall needs a word budget, since without one the longest summary always wins. "
            "Set words, such as words: 100."
        )


def _check_names(study: Study) -> None:
    assembly, analyses = study.assembly, study.analyses
    own = [*study.systems, *study.imports, *(assembly.classifiers if assembly else ())]
    for name in own:
        if RESERVED.fullmatch(name) or own.count(name) > 1:
            raise InputError(f"The name {name!r} is taken: give that system another.")
    named = {f"analyses.perturbations.{i}": name for i, name in enumerate(analyses.perturbations)}
    for name, system in study.summarizers().items():
        named |= {f"{study.key_of(name)}.inputs.{role}": other for role, other in system.inputs.items()}
    if assembly:
        given = {"assembly.base": assembly.base, "assembly.sweep": assembly.sweep}
        named |= {key: name for key, name in given.items() if name and name != "best"}
    for key, name in named.items():
        if name not in study.systems:
            raise InputError(f"{key}: {unknown('system', name, study.systems)}")
    comparable = [*study.summarizers(), *study.imports, "lead", "lead_k", "random", "oracle"]
    for name in (name for pair in analyses.comparisons for name in pair):
        if name not in comparable and not (assembly and RESERVED.fullmatch(name)):
            raise InputError(f"analyses.comparisons: {unknown('system', name, comparable)}")
    if study.sentences != "auto" and study.max_sentences != "auto" and study.sentences > study.max_sentences:
        raise InputError(f"sentences must not exceed max_sentences, {study.max_sentences}.")
