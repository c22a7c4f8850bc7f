"""MLflow's own settings, made quiet and quick to fail."""

import logging
import os
import warnings

from orchestrator.storage.redaction import redact

DEFAULTS = {
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # Repeating a request blindly can create a run twice. The tracker looks before it repeats.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


class _PassOn(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger("leadsum").warning("MLflow: %s", redact(record.getMessage()))


def configure_mlflow() -> None:
    """Call before MLflow is imported. A variable that the user has set stands."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic", "databricks.sdk"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    # What MLflow says of a database, such as that it migrates one, is the user's to know.
    logging.getLogger("mlflow.store.db").handlers = [_PassOn(logging.WARNING)]
    warnings.filterwarnings("ignore", module=r"(mlflow|alembic)\b")
