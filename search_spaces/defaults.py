"""Defaults, as they enter a stage's key.

A key holds the parameters that a study gives. So that a changed default is never answered from the cache, it
also holds each default that differs from `first_defaults.json`. Never edit a value there. A new setting of
an existing component is added to it if its default keeps the component as it was; else every stored study
that uses the component is trained again.
"""

import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from search_spaces.distributions import Distribution
from search_spaces.schema import Search
from search_spaces.spaces import Space, configs
from trainables.settings import Params


class Default(NamedTuple):
    owner: type  # the class that declares it
    name: str
    value: object


def defaults_of(space: Space) -> Iterator[Default]:
    """The defaults that some trial of this space falls back on."""
    for encoder in space.options("encoder"):
        for config in configs(space.model, encoder):
            for field in dataclasses.fields(config):
                name, value = field.name, field.default
                if value is not dataclasses.MISSING and not _is_always_given(space, name):
                    owner = next(c for c in config.__mro__ if name in vars(c).get("__annotations__", {}))
                    yield Default(owner, name, value)


def changed_defaults(space: Space) -> Params:
    """Those that are not what they first were. A plug-in's own are covered by the hash of its source."""
    return {
        name: value
        for owner, name, value in defaults_of(space)
        if owner.__module__.startswith("trainables.") and not _is_first(owner, name, value)
    }


def search_settings_key(settings: Search) -> Params:
    """The settings of a search that differ from their first defaults, less those that change no trial."""
    values = settings.model_dump(exclude={"parallel", "rungs", "patience", "min_trials"})
    return {name: value for name, value in values.items() if not _is_first(Search, name, value)}


def _is_always_given(space: Space, name: str) -> bool:
    given = space.given.get(name)
    return name in space.given and not (isinstance(given, Distribution) and given.when)


def _is_first(owner: type, name: str, value: object) -> bool:
    first = _first_defaults().get(owner.__qualname__, {})
    return name in first and first[name] == value


@functools.cache
def _first_defaults() -> dict[str, Params]:
    return json.loads(Path(__file__).with_name("first_defaults.json").read_bytes())
