"""What lets MLflow's own commands use a study, or a model's folder, wherever it has been moved.

Every `import mlflow` loads this module, as an entry point. So it must import nothing else of leadsum's:
the installed `trainables` would then take the place of the copy that a registered model carries.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.storage import Storage

MLMODEL = Path(__file__).with_name("MLmodel.yaml")


def make_servable(storage: "Storage", folder: str) -> None:
    """Give a model's folder, if there is one, the file by which MLflow knows a model."""
    if storage.exists(folder) and not storage.exists(f"{folder}/MLmodel"):
        storage.write(f"{folder}/MLmodel", MLMODEL.read_bytes())


def artifact_repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> Any:
    """MLflow's plug-in for `file:` URIs, which it stores as absolute paths.

    What a study's database names in `mlartifacts/` is taken from beside that database, if it is there.
    Every other URI is left as it is.
    """
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    _, is_in_study, name = artifact_uri.rpartition("/mlartifacts/")
    if is_in_study:
        for uri in (registry_uri or mlflow.get_registry_uri(), tracking_uri or mlflow.get_tracking_uri()):
            if (database := study_database(uri)) and (
                here := database.parent / "mlartifacts" / name
            ).exists():
                return LocalArtifactRepository(here.as_uri(), tracking_uri, registry_uri)
    return LocalArtifactRepository(artifact_uri, tracking_uri, registry_uri)


def study_database(uri: str) -> Path | None:
    """The file that `uri` names, if it is the database in a study's folder and not a link to another."""
    file = sqlite_file(uri)
    if file and file.name == "mlflow.db" and file.is_file() and not file.is_symlink():
        return file if file.with_name("study.json").is_file() else None
    return None


def sqlite_file(uri: str) -> Path | None:
    """The file that `uri` names, or None if it is not SQLite's."""
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "").absolute() if uri.startswith(("sqlite:", "sqlite+")) else None
