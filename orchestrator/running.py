"""`leadsum run`."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.storage import Storage, open_storage
from orchestrator.study_folder import check_ownership, claim
from search_spaces.loading import Settings, Source, load_study
from search_spaces.schema import Study
from search_spaces.syntax import parse_setting
from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from orchestrator.blueprint import Blueprint
    from orchestrator.runners import Runner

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
) -> dict[str, Any]:
    """Run a study, or resume it, and return the content of its `results.json`.

    `study` is a built-in name, a YAML file or a mapping. `settings` maps dotted keys to values, as `--set`
    does. With `until` at a stage before `assemble`, the result has only `study` and `stages`.
    """
    loaded = resolve(study, data, settings)
    storage = open_storage(location_of(loaded, out))
    is_new = not (check_ownership(storage, loaded.name) or {}).get("stages")
    if in_process and address:
        raise InputError("--in-process uses no Ray, so it takes no --address.")

    from orchestrator.blueprint import draw_up
    from orchestrator.on_ray.cluster import OnRay
    from orchestrator.runners import InProcess

    blueprint = draw_up(loaded, until)
    _check_apart(blueprint.source, storage)
    runner = InProcess(loaded) if in_process else OnRay(loaded, address)
    with closing(runner), _naming_a_full_disk():
        if is_new or in_process:  # a finished study is read without Ray, on any machine
            runner.check()
        return _drive(blueprint, storage, runner)


def resolve(study: Source, data: str | Path | None, settings: Settings) -> Study:
    changes = dict(settings if isinstance(settings, dict) else map(parse_setting, settings))
    return load_study(study, changes if data is None else changes | {"data.path": str(data)})


def location_of(study: Study, out: str | Path | None) -> str:
    location = str(out or Path("runs", study.name))
    is_relative = "://" not in location and not Path(location).expanduser().is_absolute()
    if "runtime_resources" in Path.cwd().parts and is_relative:
        raise InputError("A Ray job runs in a temporary folder: give --out as an absolute path or s3://….")
    return location


def _drive(blueprint: "Blueprint", storage: Storage, runner: "Runner") -> dict[str, Any]:
    from orchestrator.driver import Driver
    from orchestrator.references import find_revisions
    from orchestrator.tracking.destination import Destination

    study = blueprint.study
    uri = study.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or None
    Destination(storage, uri)
    revisions = find_revisions(blueprint.spaces.values())
    with storage.lock():
        return Driver(blueprint, storage, claim(storage, study), revisions, runner).drive(uri)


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
