"""Every name that has been released imports as it did, and takes the arguments that it took."""

import functools
import importlib
import inspect
import json
from pathlib import Path

import pytest

RELEASED = json.loads(Path(__file__).with_name("released-names.json").read_text())


@pytest.mark.parametrize(("name", "arguments"), RELEASED.items(), ids=list(RELEASED))
def test_a_released_name_keeps_its_arguments(name, arguments):
    module, _, path = name.partition(":")
    found = functools.reduce(getattr, path.split("."), importlib.import_module(module))
    if not arguments:
        return
    parameters = inspect.signature(found).parameters
    assert set(arguments) <= parameters.keys()
    positional = [n for n, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    released = [n for n in arguments if n in positional]
    assert positional[: len(released)] == released
    for added in (p for n, p in parameters.items() if n not in arguments):
        assert added.default is not added.empty or added.kind in (added.VAR_KEYWORD, added.VAR_POSITIONAL)
