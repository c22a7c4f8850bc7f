"""Users' own components: one Python file, carried as source to every worker and into saved models."""

import os
import sys
import traceback
import types
from pathlib import Path

from trainables.errors import InputError
from trainables.formats import digest
from trainables.registry import added_components, registrations
from trainables.user_cache import cache_folder

TRUST_VARIABLE = "LEADSUM_TRUST_PLUGINS"

_registered: dict[str, dict[tuple[str, str], object]] = {}  # by module, what it has registered


def load_plugin(name: str, source: str) -> list[tuple[str, str]]:
    """Run a plug-in, and return the kind and the name of each thing that its decorators register.

    A source that has run in this process runs again only if another has since taken one of its names, as when
    a plug-in is edited and the edit is undone.
    """
    if _is_registered(source):
        return list(_registered[module_name(source)])
    module, earlier = types.ModuleType(module_name(source)), len(registrations)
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
    _registered[module.__name__] = {key: added_components()[key] for key in registrations[earlier:]}
    return list(_registered[module.__name__])


def _is_registered(source: str) -> bool:
    """Whether this source has run here, and every name that it registered is still its own."""
    name, current = module_name(source), added_components()
    if name not in sys.modules or name not in _registered:
        return False
    return all(current.get(key) is component for key, component in _registered[name].items())


def trust(source: str) -> None:
    """Note that this user has named the plug-in in a study, so that its models load without a question."""
    _marker(source).parent.mkdir(parents=True, exist_ok=True)
    _marker(source).touch()


def stored_plugins(folder: Path) -> dict[str, str]:
    """The source of a model's plug-ins, by file name. Raises `InputError` for one that is not trusted."""
    sources = {}
    for path in sorted(folder.glob("plugins/*.py")):
        sources[path.name] = path.read_bytes().decode(errors="replace")  # its checksum tells of damage
        if not _is_trusted(sources[path.name]):
            raise InputError(f"This model runs the code in {path}. Read it, then set {TRUST_VARIABLE}=1.")
    return sources


def _is_trusted(source: str) -> bool:
    has_run = module_name(source) in sys.modules  # as on a worker, which the study gave it to
    return has_run or os.environ.get(TRUST_VARIABLE) == "1" or _marker(source).exists()


def module_name(source: str) -> str:
    """The `__module__` of what a plug-in with this source defines."""
    return f"leadsum_plugin_{digest(source)}"


def _marker(source: str) -> Path:
    return cache_folder() / "trusted-plugins" / digest(source)
