"""`leadsum run`."""

import errno
import functools
import logging
import os
import time as clock
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.artifacts.results import PartialResults, Results
from orchestrator.artifacts.study_folder import check_ownership, claim, kept_defaults
from orchestrator.planning.auto.decisions import AUTO, load_auto
from orchestrator.storage import Storage, open_storage
from search_spaces.loading import Settings, Source, load_study
from search_spaces.schema import Study
from search_spaces.syntax import parse_setting
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from orchestrator.execution.executors import Executor
    from orchestrator.planning.dry_run import DryRun
    from orchestrator.planning.study_plan import StudyPlan

log = logging.getLogger("leadsum")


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

    from orchestrator.api.auto import plan_auto
    from orchestrator.api.init_from import find_origin
    from orchestrator.execution.executors import InProcessExecutor
    from orchestrator.execution.ray.executor import RayExecutor
    from orchestrator.planning.rough_sizes import rough_sizes
    from orchestrator.planning.study_plan import build_plan
    from orchestrator.planning.timetable import check_time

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
    from orchestrator.api.init_from import find_origin
    from orchestrator.planning.dry_run import cost_of
    from orchestrator.planning.study_plan import build_plan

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
    from orchestrator.execution.driver import Driver
    from orchestrator.planning.revisions import find_revisions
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
