"""Tune and train extractive summarisers that do more than copy the lead.

>>> results = leadsum.run("laptop", data="articles.csv", out="runs/news")
>>> leadsum.load_model("runs/news").summarize(article).sentences

Each name is imported when it is first used, so that summarising never loads Ray.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leadsum.corpora import audit as audit
    from leadsum.corpora import prepare as prepare
    from leadsum.models import load_model as load_model
    from leadsum.models import summarize as summarize
    from leadsum.scoring import compare as compare
    from leadsum.scoring import evaluate as evaluate
    from leadsum.studies import dry_run as dry_run
    from leadsum.studies import init as init
    from leadsum.studies import report as report
    from leadsum.studies import run as run
    from leadsum.studies import status as status
    from leadsum.studies import ui as ui
    from trainables.errors import InputError as InputError
    from trainables.errors import RunError as RunError
    from trainables.inference.model import Model as Model
    from trainables.inference.summary import Summary as Summary

_NAMES = {
    "leadsum.corpora": ("audit", "prepare"),
    "leadsum.scoring": ("compare", "evaluate"),
    "leadsum.models": ("load_model", "summarize"),
    "leadsum.studies": ("dry_run", "init", "report", "run", "status", "ui"),
    "trainables.errors": ("InputError", "RunError"),
    "trainables.inference.model": ("Model",),
    "trainables.inference.summary": ("Summary",),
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
