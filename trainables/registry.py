"""The names by which a study asks for a component, and under which a plug-in adds its own.

Stored files hold these names, never module paths, so a component's code can move.
"""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from trainables.errors import InputError, unknown

T = TypeVar("T")

registrations: list[tuple[str, str]] = []  # each kind and name that plug-ins have registered, in order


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
            registrations.append((self.kind, name))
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


def added_components() -> dict[tuple[str, str], Any]:
    """What plug-ins have registered, by kind and name."""
    return {
        (registry.kind, name): component
        for registry in (ENCODERS, MODELS, REGULARIZERS, METRICS)
        for name, component in registry._added.items()
    }
