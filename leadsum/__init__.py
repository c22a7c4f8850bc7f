"""Tune and train extractive summarisers that do more than copy the lead.

>>> results = leadsum.run("laptop", data="articles.csv", out="runs/news")
>>> leadsum.load_model("runs/news").summarize(article).sentences

Each function imports what it needs when it is called, so `import leadsum` and `leadsum --help` are quick,
and summarising never loads Ray. The commands are made from these functions' signatures and docstrings.
"""

import importlib
from typing import TYPE_CHECKING, Any

from leadsum.corpora import Reading, audit, prepare
from leadsum.models import load_model, summarize
from leadsum.scoring import compare, evaluate
from leadsum.studies import doctor, dry_run, init, report, run, status, ui
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from trainables.inference.model import Model
    from trainables.inference.summary import Summary

__all__ = [
    "InputError",
    "Model",
    "Reading",
    "RunError",
    "Summary",
    "audit",
    "compare",
    "doctor",
    "dry_run",
    "evaluate",
    "init",
    "load_model",
    "prepare",
    "report",
    "run",
    "status",
    "summarize",
    "ui",
]

_LAZY = {"Model": "trainables.inference.model", "Summary": "trainables.inference.summary"}  # they need NumPy


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'leadsum' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__


def _load_pyfunc(folder: str) -> object:
    """MLflow calls this by name for a model's folder, as the folder's `MLmodel` tells it to."""
    from orchestrator.tracking.mlflow.served_model import FolderModel

    return FolderModel(folder)
