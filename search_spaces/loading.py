"""From a built-in study's name, a YAML file or a mapping, with `--set` on top, to a checked `Study`.

People write these files by hand, so every mistake gets one message that names the key.
"""

import json
import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from search_spaces.schema import Study, spelt_out
from trainables.errors import InputError, unknown
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT
from trainables.text.decoding import find_encoding, undecodable

Settings = Mapping[str, Any] | Iterable[str]  # dotted keys and values, or KEY=VALUE
Source = str | Path | Mapping[str, Any]

BUILT_IN = Path(__file__).with_name("studies")
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"  # stands in for every pretrained model in a smoke run

_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000  # anchors can multiply a small file
_MOST = {"sentences": MOST_PICKS, "max_sentences": WHOLE_DOCUMENT}
_RESERVED = re.compile(r"lead|random|oracle(_classifier)?|best|late|early|classifier|lead_classify_sum.*")
_SMOKE_DOCUMENTS = 64  # of each split
_SMOKE_CAPS = {
    "epochs": 1, "steps": 4, "warmup_steps": 2, "validations": 2, "pretrain_epochs": 1, "pca_after": 0,
    "window": 128, "units": 16, "feedforward": 64, "pca": 16, "hidden": 32,
}  # fmt: skip


def built_in_studies() -> list[str]:
    """The names of the studies that come with leadsum."""
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def load_study(source: Source, settings: Settings = ()) -> Study:
    """Read and check a study.

    Args:
        source: A built-in study's name, a YAML file or a mapping. A path in a file is relative to that file.
        settings: Changes to it, as `--set` takes them. A path in one is relative to the working directory.
    """
    changes = list(settings.items() if isinstance(settings, Mapping) else map(parse_setting, settings))
    if isinstance(source, Mapping):
        raw = _plain(source, "The study")
    else:
        path = _study_file(source)
        encoding = "utf-8" if path.parent == BUILT_IN else dict(changes).get("data.encoding")
        raw = {"name": re.sub(r"[^\w.\-]", "_", path.stem), **read_yaml(path, encoding)}
        _anchor_paths(raw, path.parent)
    if dict(changes).get("scale", raw.get("scale")) == "smoke":
        _validate(raw)
        _shrink(raw)
    for key, value in changes:
        if key.startswith("objective."):  # it changes what a short form says, and keeps the rest
            raw["objective"] = spelt_out(raw.get("objective"))
        _assign(raw, key, value)
    _anchor_paths(raw, Path.cwd())
    study = _validate(raw)
    _check_names(study)
    _check_keys_together(study)
    return study


def _study_file(name: str | Path) -> Path:
    if str(name) in built_in_studies():
        return BUILT_IN / f"{name}.yaml"
    if (path := Path(name).expanduser()).exists() or path.suffix or len(path.parts) > 1:
        return path.absolute()
    raise unknown("study", str(name), built_in_studies())


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, of which PyYAML would keep the last in silence."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
                if key.value == "language" and value.tag == "tag:yaml.org,2002:bool":
                    value.tag = "tag:yaml.org,2002:str"  # `no` is Norwegian
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 1e-4 for text, and 2026-01-01 for a date that no key wants.
_EXPONENT = re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+0123456789."))
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(path: Path, encoding: str | None = None) -> dict[str, Any]:
    """A study file's keys and values. Its `encoding` is detected unless it is given."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from error
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is over 1 MB, so it is no study file. A corpus goes after --data.")
    encoding = find_encoding(data, str(path), encoding)
    try:
        content = _parse_yaml(data.decode(encoding), str(path))
    except UnicodeError as error:
        raise undecodable(str(path), encoding) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} is no study file: it must map keys, such as `systems`, to values.")
    return content


def _parse_yaml(text: str, where: str) -> Any:
    try:
        return _plain(yaml.load(text, _Loader), where)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line} is not valid YAML: {error.problem}.") from error
    except InputError:
        raise
    except (yaml.YAMLError, RecursionError, ValueError, LookupError) as error:  # the last two, from tags
        raise InputError(f"{where} is not valid YAML: {str(error).splitlines()[0]}.") from error


def _plain(value: Any, where: str) -> Any:
    """A copy in JSON's types, in which no two keys share a value as anchors make them do."""
    try:
        pieces = json.JSONEncoder(default=str).iterencode(value)
        text = [piece for piece, _ in zip(pieces, range(_MOST_VALUES), strict=False)]
        return json.loads("".join(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{where} refers to itself, is too large, or has a key that is no name.") from error


def parse_setting(setting: str) -> tuple[str, Any]:
    """The dotted key and the value of a `setting` that is typed as KEY=VALUE."""
    key, equals, value = setting.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise InputError(
            f"--set needs KEY=VALUE, such as systems.banditsum_kl.trials=2, but got {setting!r}."
        )
    parsed = _parse_yaml(value, f"--set {key}")
    is_language = key.strip() == "data.language" and isinstance(parsed, bool)  # `no` is Norwegian
    return key.strip(), value.strip() if is_language else parsed


def _assign(study: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. None removes it."""
    *parents, last = key.split(".")
    if parents[:1] == ["systems"] and (len(parents) > 1 or value is None):
        name, systems = key.split(".")[1], study.get("systems") or {}
        if name not in systems and last != "model":
            raise unknown("system", name, systems)
    node = study
    for parent in parents:
        if not isinstance(node.get(parent), dict):
            node[parent] = {}
        node = node[parent]
    if value is None and last in node:
        del node[last]
    else:
        node[last] = _plain(value, f"--set {key}")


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
        if re.search(r"\.(glove|pretrained|word_vectors)(\.|$)|^\.teacher\.name$", key) and path.exists():
            return str(path)
    return node


def _shrink(study: dict[str, Any]) -> None:
    """`scale: smoke`: make a valid study small enough to show in minutes that it runs. In place."""
    study["data"] = (study.get("data") or {}) | {"limit": _SMOKE_DOCUMENTS, "sample": True}
    study["resources"] = {}
    study["seeds"] = min(study.get("seeds") or 1, 2)
    study["defaults"] = defaults = study.get("defaults") or {}
    _shrink_params(defaults, {})
    assembly = study.get("assembly") or {}
    parts = [assembly.get(name) for name in ("late", "early", "classifier")]
    for system in filter(
        None, [*study["systems"].values(), *parts, *assembly.get("classifiers", {}).values()]
    ):
        _shrink_system(system, defaults)
    if ranking := (study.get("analyses") or {}).get("ranking"):
        ranking["documents"] = 12


def _shrink_system(system: dict[str, Any], defaults: dict[str, Any]) -> None:
    params = system.setdefault("params", {})
    _shrink_params(params, defaults)
    search = system.get("search", {})
    for fidelity in (search, *search.get("rungs", ())):
        _shrink_params(fidelity.get("params", {}), {})
    for entry in system.get("portfolio", ()):
        for name in ("pretrained", "word_vectors"):
            entry.pop(name, None)
    system.pop("resources", None)
    if system.get("seeds"):
        system["seeds"] = min(system["seeds"], 2)
    if any(isinstance(given, dict) and "grid" in given for given in params.values()):
        system.pop("trials", None)  # one for each cell
    elif system.get("trials") or system.get("portfolio"):
        system["trials"] = min(system.get("trials") or 2, 2)


def _shrink_params(params: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name in params.keys() & _SMOKE_CAPS.keys():
        if isinstance(params[name], int):
            params[name] = min(params[name], _SMOKE_CAPS[name])
    if params.get("batch_size") == 1:
        params["batch_size"] = 8
    if "word_vectors" in params:
        params["word_vectors"] = TINY_BERT
    if "pretrained" in params or (params.get("encoder") == "transformer" and "pretrained" not in defaults):
        params["pretrained"] = TINY_BERT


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
    """One of pydantic's errors, in the words of a study file."""
    steps = [str(step) for step in problem["loc"]]
    shown = steps[: steps.index("<value>")] if "<value>" in steps else steps
    key = ".".join(step for step in shown if step not in ("<distribution>", "[key]"))
    if problem["type"] == "extra_forbidden":
        return InputError(f"{key}: {unknown('key', steps[-1], _keys_at(steps[:-1]))}")
    if steps[0] in _MOST:
        return InputError(
            f"{steps[0]} must be auto, or from 1 to {_MOST[steps[0]]:,}, but got {problem['input']!r}."
        )
    if key == "teacher.name" and problem["type"] == "missing":
        return InputError("--teacher-url, --instruction and the other keys of `teacher` need --teacher NAME.")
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
    """The keys that the part of a study at this path may have."""
    model: Any = Study
    for step, previous in zip(steps, [None, *steps], strict=False):
        if step in model.model_fields and previous not in ("systems", "classifiers", "imports", "params"):
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)


def _check_keys_together(study: Study) -> None:
    """Refuse values that are each valid, but not with those of other keys."""
    if study.objective.metric is not None and not study.plugins:
        raise InputError(
            "objective: expected a name such as rouge2, rougeLsum or rouge2_recall, or weights such as "
            f"{{rouge1: 1, rouge2: 2}}, but got {study.objective.metric!r}. "
            "Any other metric needs a file in `plugins` that registers it."
        )
    if study.objective.measure == "recall" and study.words is None:
        raise InputError(
            "objective: recall needs a word budget, since without one the longest summary always wins. "
            "Set words, such as words: 100."
        )
    if study.sentences != "auto" and study.max_sentences != "auto" and study.sentences > study.max_sentences:
        raise InputError(f"sentences must not exceed max_sentences, {study.max_sentences}.")


def _check_names(study: Study) -> None:
    """Refuse a system's name that is taken, and a mention of a system that the study lacks."""
    assembly, analyses = study.assembly, study.analyses
    own = [*study.systems, *study.imports, *(assembly.classifiers if assembly else ())]
    for name in own:
        if _RESERVED.fullmatch(name) or own.count(name) > 1:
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
    comparable = [*study.summarizers(), *study.imports, "lead", "lead_k", "lexrank", "random", "oracle"]
    for name in (name for pair in analyses.comparisons for name in pair):
        if name not in comparable and not (assembly and _RESERVED.fullmatch(name)):
            raise InputError(f"analyses.comparisons: {unknown('system', name, comparable)}")
