"""From what the user typed to a running study: load it, check it, plan its stages and start the driver.

Whatever can be refused is refused here, before the study's folder is written to. The modules that plan and
run stages take seconds to import, so a mistake in the study is reported before they are.
"""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, chdir, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.storage import Storage, open_storage
from orchestrator.storage.results import PartialResults, Results
from orchestrator.storage.study_folder import REFERENCES, check_ownership, kept_defaults, open_study
from orchestrator.study.models import BUILT_IN_MODELS, find_model
from orchestrator.study.stored import is_study, stored_context
from search_spaces.init_from import EarlierStudy, Winner
from search_spaces.loading import Source, load_study
from search_spaces.schema import Study
from search_spaces.spaces import StoredModel
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from orchestrator.study.scheduler import Executor


def launch(
    study: Source,
    changes: dict[str, object],
    out: str | Path | None,
    until: str | None,
    new_executor: Callable[[Study], "Executor"] | None,
    began: float,
) -> Results | PartialResults:
    """Run a study, or resume it.

    Args:
        study: A built-in study's name, a YAML file or a mapping.
        changes: Dotted keys of the study, and their new values.
        out: The study's folder, if it is not the default one.
        until: The stage to stop at.
        new_executor: Makes what runs the study's jobs. With None, they run in this process.
        began: When the run's time started, in seconds since the epoch.
    """
    loaded = _load(study, changes)
    storage = open_storage(location_of(loaded, out))
    description = check_ownership(storage, loaded.name)
    if kept := kept_defaults(description, loaded, is_auto=study == "auto"):
        changes = kept | changes
        loaded = _load(study, changes)
    is_new = not (description and description["stages"])
    origin = find_origin(loaded)

    from orchestrator.study.auto import AUTO, plan_auto
    from orchestrator.study.driver import drive
    from orchestrator.study.plan import build_plan
    from orchestrator.study.scheduler import InProcessExecutor
    from orchestrator.timing.estimates import check_time, rough_sizes

    if study == AUTO:  # a draft: `until` and `init_from` bear on systems that are still to be planned
        plan = build_plan(loaded.model_copy(update={"init_from": None}))
    else:
        plan = build_plan(loaded, until, origin=origin)
    _check_apart(plan.source, storage)
    in_process = new_executor is None
    executor = (new_executor or InProcessExecutor)(loaded)
    if loaded.teacher:
        started = time.time()
        with closing(executor), _explaining_full_disk(), _outside_ray_job_folder():
            labelled = _label(loaded, plan.source, storage, executor)
        changes = {key: value for key, value in changes.items() if not key.startswith("teacher.")} | labelled
        return launch(study, changes, out, until, new_executor, began + time.time() - started)
    with closing(executor), _explaining_full_disk(), _outside_ray_job_folder():
        if is_new or in_process:  # a finished study is read without Ray, on any machine
            executor.check()
        if study == AUTO:
            plan = build_plan(
                plan_auto(plan, changes, origin, storage, executor, is_new), until, origin=origin
            )
        elif loaded.time and is_new:
            sizes = rough_sizes(loaded, plan.source).limited(loaded.data.limit)
            check_time(plan.stages, plan.costs(sizes), executor.slots(), in_process)
        return drive(plan, storage, executor, began)


def _label(study: Study, source: str | None, storage: Storage, executor: "Executor") -> dict[str, object]:
    """Have the teacher write its references, and return the changes that make them the study's corpus."""
    from orchestrator.study.references import Labelling

    references = f"{storage.location}/{REFERENCES}"
    is_given_back = study.data.path == references or (source and str(Path(source).resolve()) == references)
    if not is_given_back:
        Labelling.of(study, source).write(study, storage, executor)
    reading = dict.fromkeys(("data.summary_field", "data.references_field", "data.id_field", "data.encoding"))
    return reading | {"teacher": None, "data.path": references, "data.text_field": "text"}


def find_origin(study: Study) -> StoredModel | EarlierStudy | None:
    """What the study starts from, if anything. A model is downloaded if need be."""
    name = study.init_from
    if name is None:
        return None
    try:
        if name in BUILT_IN_MODELS:
            raise InputError(f"The {name} baseline has no weights to fine-tune.")
        if is_study(name):
            return _earlier_study(name)
        return StoredModel.read(find_model(name))
    except InputError as error:
        raise InputError(f"init_from: {error}") from error


def _load(study: Source, changes: dict[str, object]) -> Study:
    if study != "auto":
        return load_study(study, changes)
    from orchestrator.study.auto import load_auto

    return load_auto(changes)


def _earlier_study(location: str) -> EarlierStudy:
    storage, description = open_study(location)
    if not description["stages"]:
        raise InputError(f"The study in {location} has no results yet. Run it again to finish it.")
    context = stored_context(storage, description)
    systems = context.study.trained()
    best = {name: context.kept(f"search/{name}")[0] for name in systems if f"search/{name}" in context.done}
    # A specialist is scored on some of the documents only, so it comes after the ordinary systems.
    order = sorted(best, key=lambda name: (name not in context.study.systems, -best[name].score))
    return EarlierStudy(location, [Winner(name, systems[name].model, best[name].params) for name in order])


def location_of(study: Study, out: str | Path | None) -> str:
    """The study's folder: `out`, or else the default one."""
    location = str(out or Path("runs", study.name))
    is_relative = "://" not in location and not Path(location).expanduser().is_absolute()
    if "runtime_resources" in Path.cwd().parts and is_relative:
        raise InputError("A Ray job runs in a temporary folder: give --out as an absolute path or s3://….")
    return location


def _outside_ray_job_folder() -> AbstractContextManager[None]:
    """Ray deletes a job's working folder, and unpacks it again, whenever a node starts on that machine."""
    for folder in Path.cwd().parents:
        if folder.name == "runtime_resources":
            return chdir(folder)
    return nullcontext()


def _check_apart(source: str | None, storage: Storage) -> None:
    if source and storage.is_local and storage.path("").is_relative_to(Path(source).resolve()):
        raise InputError(f"The study's folder, {storage.location}, must lie outside the data, {source}.")


@contextmanager
def _explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and "No space left" not in str(error):
            raise
        raise RunError("The disk is full. Free some space, then run the same command again.") from error
