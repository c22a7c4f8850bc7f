"""Tune and train extractive summarisers that do more than copy the lead.

>>> results = leadsum.run("laptop", data="articles.csv", out="runs/news")
>>> leadsum.load_model("runs/news").summarize(article).sentences

Each name is imported when it is first used, so that summarising never loads Ray.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.api.audit import audit as audit
    from orchestrator.api.compare import compare as compare
    from orchestrator.api.evaluate import evaluate as evaluate
    from orchestrator.api.prepare import prepare as prepare
    from orchestrator.api.run import dry_run as dry_run
    from orchestrator.api.run import run as run
    from orchestrator.api.studies import init as init
    from orchestrator.api.studies import report as report
    from orchestrator.api.studies import status as status
    from orchestrator.api.studies import ui as ui
    from orchestrator.api.summarize import load_model as load_model
    from orchestrator.api.summarize import summarize as summarize
    from trainables.errors import InputError as InputError
    from trainables.errors import RunError as RunError
    from trainables.summarizing import Model as Model
    from trainables.summarizing import Summary as Summary

_NAMES = {
    "orchestrator.api.audit": ("audit",),
    "orchestrator.api.prepare": ("prepare",),
    "orchestrator.api.evaluate": ("evaluate",),
    "orchestrator.api.compare": ("compare",),
    "orchestrator.api.summarize": ("load_model", "summarize"),
    "orchestrator.api.run": ("dry_run", "run"),
    "orchestrator.api.studies": ("init", "report", "status", "ui"),
    "trainables.errors": ("InputError", "RunError"),
    "trainables.summarizing": ("Model", "Summary"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'leadsum' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def _load_pyfunc(folder: str) -> object:
    """MLflow calls this by name for a model's folder, as the folder's `MLmodel` tells it to."""
    from orchestrator.tracking.mlflow.served_model import FolderModel

    return FolderModel(folder)


def __dir__() -> list[str]:
    return __all__
