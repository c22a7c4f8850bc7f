"""The names by which a study asks for a component, and the plug-ins that add names of their own.

Stored files hold these names, never module paths, so a component's code can move. A plug-in is one Python
file, which is carried as source to every worker and into the saved models that need it.
"""

import importlib
import os
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from trainables.errors import InputError, unknown
from trainables.formats import cache_folder, digest

T = TypeVar("T")

TRUST_VARIABLE = "LEADSUM_TRUST_PLUGINS"

_registrations: list[tuple[str, str]] = []  # each kind and name that plug-ins have registered, in order
_registered: dict[str, dict[tuple[str, str], object]] = {}  # by a plug-in's module, what it has registered


class Registry:
    """The components of one kind, by name.

    Args:
        kind: What messages call one of them.
        built_in: Where each of leadsum's own is, as "module:attribute" within `trainables`.
    """

    def __init__(self, kind: str, built_in: dict[str, str]) -> None:
        self.kind = kind
        self._built_in = built_in  # imported on first use
        self._added: dict[str, Any] = {}

    def names(self) -> list[str]:
        return [*self._built_in, *self._added]

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in

    def __getitem__(self, name: str) -> Any:
        if name in self._added:
            return self._added[name]
        if name not in self._built_in:
            raise unknown(self.kind, str(name), self.names())
        module, attribute = self._built_in[name].split(":")
        return getattr(importlib.import_module(f"trainables.{module}"), attribute)

    def register(self, name: str) -> Callable[[T], T]:
        """A decorator that adds a plug-in's class or function.

        Args:
            name: What a study calls it. A built-in name cannot be taken.
        """
        if name in self._built_in:
            raise InputError(f"A plug-in cannot replace the built-in {self.kind} {name!r}; rename it.")

        def add(component: T) -> T:
            self._added[name] = component
            _registrations.append((self.kind, name))
            return component

        return add


ENCODERS = Registry(
    "encoder",
    {
        "light": "encoders.light:LightEncoder",
        "bilstm": "encoders.bilstm:BiLstmEncoder",
        "transformer": "encoders.transformer:TransformerEncoder",
    },
)
MODELS = Registry(
    "model",
    {
        "banditsum": "summarizers.banditsum:BanditSum",
        "bertsum": "summarizers.bertsum:BertSum",
        "matchsum": "summarizers.matchsum:MatchSum",
        "summary_ranker": "summarizers.summary_ranker:SummaryRanker",
        "subset_ranker": "summarizers.subset_ranker:SubsetRanker",
        "coverage": "summarizers.coverage.model:Coverage",
        "pretrained_coverage": "summarizers.coverage.pretrained:PretrainedCoverage",
        "lead_classifier": "classifiers.lead_classifier:LeadClassifier",
    },
)
REGULARIZERS = Registry(
    "regularizer",
    {
        "kl": "summarizers.banditsum:kl_divergence",
        "entropy": "summarizers.banditsum:negative_entropy",
    },
)
METRICS = Registry("metric", {})  # besides ROUGE: see `trainables.metrics`


def _added_components() -> dict[tuple[str, str], Any]:
    """What plug-ins have registered, by kind and name."""
    return {
        (registry.kind, name): component
        for registry in (ENCODERS, MODELS, REGULARIZERS, METRICS)
        for name, component in registry._added.items()
    }


def load_plugin(name: str, source: str) -> list[tuple[str, str]]:
    """Run a plug-in, and return the kind and the name of each thing that its decorators register.

    A source that has run in this process runs again only if another has since taken one of its names, as when
    a plug-in is edited and the edit is undone.
    """
    if _is_registered(source):
        return list(_registered[module_name(source)])
    module, earlier = types.ModuleType(module_name(source)), len(_registrations)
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
    _registered[module.__name__] = {key: _added_components()[key] for key in _registrations[earlier:]}
    return list(_registered[module.__name__])


def _is_registered(source: str) -> bool:
    """Whether this source has run here, and every name that it registered is still its own."""
    name, current = module_name(source), _added_components()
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
