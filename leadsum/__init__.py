"""Tune and train extractive summarisers that do more than copy the lead.

>>> results = leadsum.run("laptop", data="articles.csv", out="runs/news")
>>> leadsum.load_model("runs/news").summarize(article).sentences

Each name is imported when it is first used, so that summarising never loads Ray.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.audit import audit as audit
    from orchestrator.corpora import prepare as prepare
    from orchestrator.dry_run import dry_run as dry_run
    from orchestrator.evaluation import evaluate as evaluate
    from orchestrator.models import load_model as load_model
    from orchestrator.models import summarize as summarize
    from orchestrator.running import run as run
    from orchestrator.studies import init as init
    from orchestrator.studies import report as report
    from orchestrator.studies import status as status
    from orchestrator.studies import ui as ui
    from trainables.errors import InputError as InputError
    from trainables.errors import RunError as RunError
    from trainables.summarizing import Model as Model
    from trainables.summarizing import Summary as Summary

_NAMES = {
    "orchestrator.audit": ("audit",),
    "orchestrator.corpora": ("prepare",),
    "orchestrator.dry_run": ("dry_run",),
    "orchestrator.evaluation": ("evaluate",),
    "orchestrator.models": ("load_model", "summarize"),
    "orchestrator.running": ("run",),
    "orchestrator.studies": ("init", "report", "status", "ui"),
    "trainables.errors": ("InputError", "RunError"),
    "trainables.summarizing": ("Model", "Summary"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'leadsum' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
