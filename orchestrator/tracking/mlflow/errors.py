"""What an error of MLflow's means, and how to word it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.storage.redaction import redact
from orchestrator.tracking.mlflow.destination import Destination
from trainables.errors import InputError, RunError

_REFUSALS = ("INVALID_PARAMETER_VALUE", "BAD_REQUEST", "PERMISSION_DENIED", "FEATURE_DISABLED")


def is_refusal(error: Exception) -> bool:
    """Whether the fault lies in what was written, so that trying again cannot help."""
    code = getattr(error, "error_code", None)
    return code in _REFUSALS or isinstance(error, FileNotFoundError | InputError)


def describe_error(error: Exception) -> str:
    """One line that holds no secret."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return redact(text).splitlines()[0][:300]


@contextmanager
def reading(destination: Destination) -> Iterator[None]:
    """Turn a failure to read MLflow into one message."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except InputError:
        raise
    # Databricks raises ValueError for missing credentials, and a database's driver may not be installed.
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ValueError, ImportError) as error:
        raise RunError(f"Cannot read MLflow at {destination} ({describe_error(error)}).") from error
