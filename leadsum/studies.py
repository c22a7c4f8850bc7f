"""JOINED: What can be done with a study's folder besides running it, and how a study file begins.

From the name in a study's `init_from` to the model or the study that it stands for.

`leadsum run`.
"""

import errno
import functools
import json
import logging
import os
import tempfile
import time as clock
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from leadsum.models import find_model
from orchestrator.stages.context import Kind
from orchestrator.storage import Storage, open_storage, study_folder
from orchestrator.storage.results import PartialResults, Results
from orchestrator.storage.study_folder import (
    StudyDescription,
    check_ownership,
    claim,
    kept_defaults,
    open_study,
)
from orchestrator.study.auto import AUTO, load_auto
from orchestrator.tracking.progress import Status, read_status
from search_spaces.init_from import EarlierStudy, Winner
from search_spaces.loading import Settings, Source, load_study, parse_setting
from search_spaces.schema import Study
from search_spaces.spaces import StoredModel
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from orchestrator.stages.context import StudyContext
    from orchestrator.study.dry_run import DryRun
    from orchestrator.study.plan import StudyPlan
    from orchestrator.study.scheduler import Executor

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
    from orchestrator.tracking.mlflow.ui import holds_answer, replay, serve_ui, writable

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
    from orchestrator.stages.context import StudyContext
    from orchestrator.stages.jobs import WorkerContext
    from orchestrator.storage.manifests import read_manifest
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
    from orchestrator.report.outputs import StudyOutputs
    from orchestrator.report.page import write_report
    from orchestrator.report.results import build_results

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


def find_origin(study: Study) -> StoredModel | EarlierStudy | None:
    """What the study starts from, if anything. A model is downloaded if need be."""
    name = study.init_from
    if name is None:
        return None
    try:
        if name == "lead":
            raise InputError("The lead has no weights to fine-tune.")
        if _is_study(name):
            return _earlier_study(name)
        return StoredModel.read(find_model(name))
    except InputError as error:
        raise InputError(f"init_from: {error}") from error


def _is_study(name: str) -> bool:
    is_folder = name.lower().startswith("s3://") or Path(name).is_dir()
    return is_folder and open_storage(name).exists(study_folder.DESCRIPTION)


def _earlier_study(location: str) -> EarlierStudy:
    storage, description = study_folder.open_study(location)
    if not description["stages"]:
        raise InputError(f"The study in {location} has no results yet. Run it again to finish it.")
    context = stored_context(storage, description)
    systems = context.study.trained()
    best = {name: context.kept(Kind.SEARCH, name)[0] for name in systems if context.has(Kind.SEARCH, name)}
    # A specialist is scored on some of the documents only, so it comes after the ordinary systems.
    order = sorted(best, key=lambda name: (name not in context.study.systems, -best[name].score))
    return EarlierStudy(location, [Winner(name, systems[name].model, best[name].params) for name in order])


def run(
    study: Source = "demo",
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    settings: Settings = (),
    address: str | None = None,
    until: str | None = None,
    in_process: bool = False,
    time: str | None = None,
) -> Results | PartialResults:
    """Run a study, or resume it, and return the content of its `results.json`.

    Args:
        study: A built-in study's name, a YAML file or a mapping.
        data: The corpus: a file, a folder or an `s3://` address. It replaces the study's `data.path`.
        out: The study's folder or `s3://` prefix; `runs/<name>` by default.
        settings: Dotted keys and their values, as `--set` takes them.
        address: A Ray cluster to join, as `auto` or `HOST:PORT`. Without it, Ray starts on this machine.
        until: The stage to stop at. Before `assemble`, the result has only `study` and `stages`.
        in_process: Run one trial after another in this process, without Ray.
        time: How long this run may take, such as "90s", "15m" or "2h". It replaces the study's `time`.

    Raises:
        InputError: The study, the data or the resources are wrong, or the time is too short.
        RunError: The work could not be done. The same call resumes it.
    """
    began, changes = clock.time(), _changes(data, settings, time)
    load = load_auto if study == AUTO else functools.partial(load_study, study)
    loaded = load(changes)
    storage = open_storage(location_of(loaded, out))
    description = check_ownership(storage, loaded.name)
    if kept := kept_defaults(description, loaded, is_auto=study == AUTO):
        changes = kept | changes
        loaded = load(changes)
    is_new = not (description and description["stages"])
    if in_process and address:
        raise InputError("--in-process uses no Ray, so it takes no --address.")

    from orchestrator.ray.executor import RayExecutor
    from orchestrator.study.auto import plan_auto
    from orchestrator.study.plan import build_plan
    from orchestrator.study.scheduler import InProcessExecutor
    from orchestrator.timing.estimates import check_time, rough_sizes

    origin = find_origin(loaded)
    if study == AUTO:  # a draft: `until` and `init_from` bear on systems that are still to be planned
        plan = build_plan(loaded.model_copy(update={"init_from": None}))
    else:
        plan = build_plan(loaded, until, origin=origin)
    _check_apart(plan.source, storage)
    executor = InProcessExecutor(loaded) if in_process else RayExecutor(loaded, address)
    with closing(executor), _naming_a_full_disk(), _outside_a_job_s_folder():
        if is_new or in_process:  # a finished study is read without Ray, on any machine
            executor.check()
        if study == AUTO:
            plan = build_plan(
                plan_auto(plan, changes, origin, storage, executor, is_new), until, origin=origin
            )
        elif loaded.time and is_new:
            sizes = rough_sizes(plan).limited(loaded.data.limit)
            check_time(plan, sizes, executor.slots(), in_process)
        return _drive(plan, storage, executor, began)


def dry_run(
    study: Source = "demo",
    *,
    data: str | Path | None = None,
    settings: Settings = (),
    until: str | None = None,
    time: str | None = None,
) -> "DryRun":
    """Each stage's trials, resources and estimated cost, and their totals, for a run from nothing.

    Args:
        study: A built-in study's name, a YAML file or a mapping.
        data: The corpus, which is read for its size.
        settings: Dotted keys and their values, as `--set` takes them.
        until: The stage to stop at.
        time: As for `run`.
    """
    from orchestrator.study.dry_run import cost_of
    from orchestrator.study.plan import build_plan

    loaded = resolve(study, data, settings, time)
    return cost_of(build_plan(loaded, until, needs_data=False, origin=find_origin(loaded)))


def resolve(study: Source, data: str | Path | None, settings: Settings, time: str | None = None) -> Study:
    return load_study(study, _changes(data, settings, time))


def _changes(data: str | Path | None, settings: Settings, time: str | None) -> dict[str, object]:
    changes = dict(settings if isinstance(settings, dict) else map(parse_setting, settings))
    given = {"data.path": None if data is None else str(data), "time": time}
    return changes | {key: value for key, value in given.items() if value is not None}


def location_of(study: Study, out: str | Path | None) -> str:
    location = str(out or Path("runs", study.name))
    is_relative = "://" not in location and not Path(location).expanduser().is_absolute()
    if "runtime_resources" in Path.cwd().parts and is_relative:
        raise InputError("A Ray job runs in a temporary folder: give --out as an absolute path or s3://….")
    return location


def _drive(
    plan: "StudyPlan", storage: Storage, executor: "Executor", began: float
) -> Results | PartialResults:
    from orchestrator.study.driver import Driver
    from orchestrator.study.plan import find_revisions
    from orchestrator.tracking.mlflow.destination import Destination

    study = plan.study
    uri = study.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or None
    Destination(storage, uri)
    revisions = find_revisions(plan.spaces.values())
    with storage.lock():
        return Driver(plan, storage, claim(storage, study), revisions, executor, began).drive(uri)


def _outside_a_job_s_folder() -> AbstractContextManager[None]:
    """Ray deletes that folder and unpacks it again whenever another node starts on the same machine."""
    for folder in Path.cwd().parents:
        if folder.name == "runtime_resources":
            return chdir(folder)
    return nullcontext()


def _check_apart(source: str | None, storage: Storage) -> None:
    if source and storage.is_local and storage.path("").is_relative_to(Path(source).resolve()):
        raise InputError(f"The study's folder, {storage.location}, must lie outside the data, {source}.")


@contextmanager
def _naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and "No space left" not in str(error):
            raise
        raise RunError("The disk is full. Free some space, then run the same command again.") from error
