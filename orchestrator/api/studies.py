"""What can be done with a study's folder besides running it, and how a study file begins."""

import json
import logging
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.artifacts.study_folder import StudyDescription, open_study
from orchestrator.stages.kinds import Kind
from orchestrator.storage import Storage
from orchestrator.tracking.status import Status, read_status
from trainables.errors import InputError

if TYPE_CHECKING:
    from orchestrator.stages.context import StudyContext

SCHEMA = "study.schema.json"

log = logging.getLogger("leadsum")


def status(folder: str | Path) -> Status:
    """How far a study is, whether or not it is running.

    Args:
        folder: The study's folder, or its s3:// prefix.

    Returns:
        Its `state` (running, finished, failed or interrupted), and each of its `stages`.
    """
    storage, description = open_study(folder)
    return read_status(storage, description["study"]["name"])


def report(folder: str | Path) -> str:
    """Build a study's report again, from its stages.

    Args:
        folder: The study's folder, or its s3:// prefix.

    Returns:
        Where the report is.
    """
    storage, description = open_study(folder)
    if Kind.ASSEMBLE not in description["stages"]:
        raise InputError(f"The study in {folder} has no results yet. `leadsum run` resumes it.")
    if storage.is_local and not os.access(storage.path(""), os.W_OK):
        raise InputError(
            f"The report is written into {storage.location}, which is read-only. Open the report.html that "
            "is there, or build it again in a copy of the folder."
        )
    with tempfile.TemporaryDirectory() as scratch:
        _draw_report(stored_context(storage, description), Path(scratch))
        try:
            for entry in filter(Path.is_dir, Path(scratch).iterdir()):
                storage.delete(entry.name)
            for file in filter(Path.is_file, Path(scratch).rglob("*")):
                storage.write(file.relative_to(scratch).as_posix(), file.read_bytes())
        except PermissionError as error:
            raise InputError(f"Cannot write the report into {storage.location}: {error}.") from error
    return f"{storage.location}/report.html"


def ui(folder: str | Path, port: int = 5000) -> None:
    """Print the address of a study's run in MLflow, and serve it on loopback until Ctrl-C.

    The address holds a token, without which nothing is served. For a study that is tracked on a server,
    it prints the address there and returns.

    Args:
        folder: The study's folder, or its s3:// prefix.
        port: The port to serve on.
    """
    from orchestrator.tracking.mlflow import serve_ui
    from orchestrator.tracking.mlflow.replay import holds_answer, replay, writable

    storage, description = open_study(folder)
    study_id = description["id"]
    if uri := os.environ.get("MLFLOW_TRACKING_URI") or _stored_tracking_uri(description):
        serve_ui(storage, uri, port, study_id)
        return
    # A study on S3 may have gone on elsewhere. In a folder, a driver that is at work is the only writer.
    has_driver = storage.is_local and status(folder)["state"] == "running"
    with writable(storage) as home:
        is_current = has_driver or (holds_answer(home, study_id) and storage.is_local)
        if not is_current and description["stages"]:
            try:
                context = stored_context(storage, description)
                with tempfile.TemporaryDirectory() as scratch:  # an earlier release kept no shareable report
                    replay(context, study_id, home, _draw_report(context, Path(scratch)))
            except InputError as error:  # it is being extended, and what MLflow has is still worth showing
                log.warning("%s", error)
        serve_ui(home, None, port, study_id)


def init(study: str = "laptop", path: str | Path = "study.yaml") -> Path:
    """Write a built-in study, with its comments, and beside it the JSON Schema that editors complete from.

    Args:
        study: The name of the built-in study.
        path: The file to write. It must not exist.

    Returns:
        That file.
    """
    from search_spaces.json_schema import json_schema
    from search_spaces.loading import BUILT_IN, built_in_studies
    from trainables.errors import unknown

    if Path(study).suffix in (".yaml", ".yml"):  # `leadsum init mine.yaml`
        study, path = "laptop", study
    if study not in built_in_studies():
        raise unknown("study", study, built_in_studies())
    text, target = (BUILT_IN / f"{study}.yaml").read_text(encoding="utf-8"), Path(path).expanduser()
    schema = json.dumps(json_schema(), indent=1) + "\n"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema=./{SCHEMA}\n{text}")
        target.with_name(SCHEMA).write_text(schema)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Name another file with --out.") from error
    return target


def stored_context(storage: Storage, description: StudyDescription) -> "StudyContext":
    """A study as its last full run left it: its settings, and the stages behind its results."""
    from orchestrator.artifacts.manifests import read_manifest
    from orchestrator.jobs.context import WorkerContext
    from orchestrator.stages.context import StudyContext
    from search_spaces.schema import Study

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


def _draw_report(context: "StudyContext", folder: Path) -> Path:
    from orchestrator.analysis.outputs import StudyOutputs
    from orchestrator.analysis.results import build_results
    from orchestrator.report import write_report

    outputs = StudyOutputs(context)
    write_report(outputs, build_results(outputs), folder)
    return folder


def _stored_tracking_uri(description: StudyDescription) -> str | None:
    """A server can be given its password by MLflow's own variables, but a database cannot."""
    uri = description["study"].get("tracking", {}).get("uri")
    if uri and uri.startswith("http"):
        return uri.replace("***@", "")
    if uri and "***" in uri:
        raise InputError("A study keeps no password: set MLFLOW_TRACKING_URI to the database that tracks it.")
    return uri
