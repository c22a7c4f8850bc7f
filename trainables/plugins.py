"""Users' own components: one Python file, carried as source to every worker and into saved models."""

import os
import sys
import traceback
import types
from pathlib import Path

from trainables.errors import InputError
from trainables.formats import digest
from trainables.user_cache import cache_folder

TRUST_VARIABLE = "LEADSUM_TRUST_PLUGINS"


def load_plugin(name: str, source: str) -> None:
    """Run a plug-in, so that its decorators register what it adds."""
    module = types.ModuleType(module_name(source))
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, name, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[module.__name__]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {name}{where} failed: {type(error).__name__}: {error}") from error


def trust(source: str) -> None:
    """Note that this user has named the plug-in in a study, so that its models load without a question."""
    _marker(source).parent.mkdir(parents=True, exist_ok=True)
    _marker(source).touch()


def load_stored_plugins(folder: Path) -> None:
    """A model folder is data unless it has plug-ins, and a stranger's code must not run unasked."""
    for path in sorted(folder.glob("plugins/*.py")):
        source = path.read_bytes().decode()
        if not _is_trusted(source):
            raise InputError(f"This model runs the code in {path}. Read it, then set {TRUST_VARIABLE}=1.")
        load_plugin(path.name, source)


def _is_trusted(source: str) -> bool:
    has_run = module_name(source) in sys.modules  # as on a worker, which the study gave it to
    return has_run or os.environ.get(TRUST_VARIABLE) == "1" or _marker(source).exists()


def module_name(source: str) -> str:
    return f"leadsum_plugin_{digest(source)}"


def _marker(source: str) -> Path:
    return cache_folder() / "trusted-plugins" / digest(source)
