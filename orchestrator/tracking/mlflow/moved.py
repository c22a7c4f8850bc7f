"""What lets MLflow's own commands use a model folder, or a study, wherever it has been put."""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.storage import Storage
from orchestrator.storage.base import TRACKING_ARTIFACTS
from orchestrator.tracking.mlflow.destination import study_database

if TYPE_CHECKING:
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

MLMODEL = Path(__file__).with_name("MLmodel.yaml")


def make_servable(storage: Storage, folder: str) -> None:
    """Give a model's folder, if there is one, the file by which MLflow knows a model."""
    if storage.exists(folder) and not storage.exists(f"{folder}/MLmodel"):
        storage.write(f"{folder}/MLmodel", MLMODEL.read_bytes())


def artifact_repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> "ArtifactRepository":
    """MLflow's plug-in for `file:` URIs, which it stores as absolute paths.

    What a study's database names in `mlartifacts/` is taken from beside that database, if it is there.
    Every other URI is left as it is.
    """
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    _, is_in_study, name = artifact_uri.rpartition(f"/{TRACKING_ARTIFACTS}/")
    if is_in_study:
        for uri in (registry_uri or mlflow.get_registry_uri(), tracking_uri or mlflow.get_tracking_uri()):
            if (database := study_database(uri)) and (
                here := database.parent / TRACKING_ARTIFACTS / name
            ).exists():
                return LocalArtifactRepository(here.as_uri(), tracking_uri, registry_uri)
    return LocalArtifactRepository(artifact_uri, tracking_uri, registry_uri)
