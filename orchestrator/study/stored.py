"""A study that has been run, opened again from its folder.

Its outputs and its report need torch and Matplotlib, so those modules are imported only when asked for.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.manifests import read_manifest
from orchestrator.storage.study_folder import DESCRIPTION, StudyDescription, open_study
from search_spaces.schema import Study
from trainables.errors import InputError

if TYPE_CHECKING:
    from orchestrator.report.outputs import StudyOutputs


def is_study(location: str) -> bool:
    """Whether this is a study's folder, on disk or on S3."""
    is_folder = location.lower().startswith("s3://") or Path(location).is_dir()
    return is_folder and open_storage(location).exists(DESCRIPTION)


def stored_context(storage: Storage, description: StudyDescription) -> StudyContext:
    """A study as its last full run left it: its settings, and the stages behind its results."""
    context = StudyContext(
        study=Study.model_validate(description["study"]), worker=WorkerContext(storage=storage)
    )
    for name, folder in description["stages"].items():
        if (done := read_manifest(storage, folder)) is None:
            raise InputError(
                f"The stage {name} in {storage.location} is unfinished. `leadsum run` resumes it."
            )
        context.done[name] = done
    return context


def stored_outputs(location: str | Path) -> "StudyOutputs":
    """The per-document outputs of a study that has results."""
    from orchestrator.report.outputs import StudyOutputs

    storage, description = open_study(location)
    if "assemble" not in description["stages"]:
        raise InputError(f"The study in {location} has no results yet. `leadsum run` resumes it.")
    return StudyOutputs(stored_context(storage, description))


def draw_report(outputs: "StudyOutputs", folder: Path) -> None:
    """Write the study's report, with its figures, into an empty folder."""
    from orchestrator.report.page import write_report
    from orchestrator.report.results import build_results

    write_report(outputs, build_results(outputs), folder)


def stored_tracking_uri(description: StudyDescription) -> str | None:
    """Where it is tracked. MLflow's own variables can give a server its password, but not a database."""
    uri = description["study"].get("tracking", {}).get("uri")
    if uri and uri.startswith("http"):
        return uri.replace("***@", "")
    if uri and "***" in uri:
        raise InputError("A study keeps no password: set MLFLOW_TRACKING_URI to the database that tracks it.")
    return uri
