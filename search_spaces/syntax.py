"""YAML as people write it, and `--set` on top of it."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from trainables.corpus.decoding import find_encoding, undecodable
from trainables.errors import InputError, unknown

_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000  # anchors can multiply a small file


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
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
    content = parse_yaml(_decode(data, str(path), encoding), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} is no study file: it must map keys, such as `systems`, to values.")
    return content


def parse_yaml(text: str, where: str) -> Any:
    try:
        return plain(yaml.load(text, _Loader), where)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line} is not valid YAML: {error.problem}.") from error
    except InputError:
        raise
    except (yaml.YAMLError, RecursionError, ValueError, LookupError) as error:  # the last two, from tags
        raise InputError(f"{where} is not valid YAML: {str(error).splitlines()[0]}.") from error


def plain(value: Any, where: str) -> Any:
    """A copy in JSON's types, in which no two keys share a value as anchors make them do."""
    try:
        pieces = json.JSONEncoder(default=str).iterencode(value)
        text = [piece for piece, _ in zip(pieces, range(_MOST_VALUES), strict=False)]
        return json.loads("".join(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{where} refers to itself, is too large, or has a key that is no name.") from error


def parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise InputError(
            f"--set needs KEY=VALUE, such as systems.banditsum_kl.trials=2, but got {setting!r}."
        )
    return key.strip(), parse_yaml(value, f"--set {key}")


def assign(study: dict[str, Any], key: str, value: Any) -> None:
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
        node[last] = plain(value, f"--set {key}")


def _decode(data: bytes, name: str, given: str | None) -> str:
    encoding = find_encoding(data, name, given)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise undecodable(name, encoding) from error
