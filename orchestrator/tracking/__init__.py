"""MLflow tracking. Importing this package does not import MLflow."""

from orchestrator.tracking.run import Run
from orchestrator.tracking.tracker import Tracker
from orchestrator.tracking.ui import serve_ui

__all__ = ["Run", "Tracker", "serve_ui"]
