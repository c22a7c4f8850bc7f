"""What differs when the tracking URI is `databricks` or `databricks://PROFILE`."""

import os

from databricks.sdk import WorkspaceClient

from trainables.errors import InputError

UNITY_CATALOG = "databricks-uc"


def registry_uri(tracking_uri: str) -> str:
    """As in MLflow: Unity Catalog under the same profile, unless MLFLOW_REGISTRY_URI names another."""
    return os.environ.get("MLFLOW_REGISTRY_URI") or UNITY_CATALOG + tracking_uri.removeprefix("databricks")


def experiment_path(tracking_uri: str, name: str) -> str:
    """An experiment is named by an absolute path in the workspace. Others go into the user's own folder."""
    if name.startswith("/"):
        return name
    return f"/Users/{_workspace(tracking_uri).current_user.me().user_name}/{name}"


def workspace_address(tracking_uri: str) -> str:
    return _workspace(tracking_uri).config.host.rstrip("/")


def check_model_name(registry: str, name: str) -> None:
    if registry.startswith(UNITY_CATALOG) and name.count(".") != 2:
        raise InputError(
            f"Unity Catalog names a model as catalog.schema.name, so {name} is logged but not registered. "
            "Add --set tracking.registered_model=CATALOG.SCHEMA.NAME"
        )


def _workspace(tracking_uri: str) -> WorkspaceClient:
    return WorkspaceClient(profile=tracking_uri.partition("://")[2].strip("/") or None)
