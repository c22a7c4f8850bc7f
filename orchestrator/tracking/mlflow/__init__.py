"""MLflow: the runs, the model registry and the UI. Importing this package does not import MLflow."""

from orchestrator.tracking.mlflow.moved import make_servable
from orchestrator.tracking.mlflow.runs import ModelFacts, Run
from orchestrator.tracking.mlflow.tracker import Tracker
from orchestrator.tracking.mlflow.ui import serve_ui

__all__ = ["ModelFacts", "Run", "Tracker", "make_servable", "serve_ui"]
