"""What can be done with a study's folder besides running it, and how a study file begins."""

import json
import os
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


def status(folder: str | Path) -> Status:
    """`{"state", "stages"}`. The state is running, finished, failed or interrupted."""
    storage, description = open_study(folder)
    return read_status(storage, description["study"]["name"])


def report(folder: str | Path) -> str:
    """Build a study's report again, from its stages, and return where it is."""
    import tempfile

    from orchestrator.analysis.outputs import StudyOutputs
    from orchestrator.analysis.results import build_results
    from orchestrator.report import write_report

    storage, description = open_study(folder)
    if Kind.ASSEMBLE not in description["stages"]:
        raise InputError(f"The study in {folder} has no results yet. `leadsum run` resumes it.")
    outputs = StudyOutputs(_context(storage, description))
    with tempfile.TemporaryDirectory() as scratch:
        write_report(outputs, build_results(outputs), Path(scratch))
        for entry in filter(Path.is_dir, Path(scratch).iterdir()):
            storage.delete(entry.name)
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            storage.write(file.relative_to(scratch).as_posix(), file.read_bytes())
    return f"{storage.location}/report.html"


def ui(folder: str | Path, port: int = 5000) -> None:
    """Serve a study's MLflow UI on loopback until Ctrl-C."""
    from orchestrator.storage.names import TRACKING_DATABASE
    from orchestrator.tracking.mlflow import serve_ui

    storage, description = open_study(folder)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or description["study"].get("tracking", {}).get("uri")
    if uri and "***" in uri and not uri.startswith("http"):
        raise InputError("A study keeps no password: set MLFLOW_TRACKING_URI to the database that tracks it.")
    is_current = storage.is_local and storage.path(TRACKING_DATABASE).exists()
    if not uri and not is_current and description["stages"]:
        _rebuild_tracking(storage, description)
    serve_ui(storage, uri, port)


def init(study: str = "laptop", path: str | Path = "study.yaml") -> Path:
    """Write a built-in study, with its comments, and beside it the JSON Schema that editors complete from."""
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


def _context(storage: Storage, description: StudyDescription) -> "StudyContext":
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


def _rebuild_tracking(storage: Storage, description: StudyDescription) -> None:
    from orchestrator.tracking.mlflow import Tracker
    from orchestrator.tracking.mlflow_logger import MlflowLogger
    from orchestrator.tracking.progress import Progress, StageState

    context = _context(storage, description)
    experiment = context.study.tracking.experiment or context.study.name
    with Tracker(storage, study_id=description["id"], experiment=experiment, uri=None) as tracker:
        logger = MlflowLogger(tracker, context)
        progress = Progress({name: StageState(name=name) for name in context.done}, listeners=[logger])
        for name, done in context.done.items():
            progress.finished(name, done)
        logger.close("FINISHED", storage.read_json("results.json"))
