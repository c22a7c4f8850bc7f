"""`status.json`, which the driver rewrites every few seconds and `leadsum status` reads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, cast

from orchestrator.artifacts.results import StageRecord
from orchestrator.storage import Storage
from orchestrator.storage.holder import Holder
from trainables.errors import InputError, RunError
from trainables.formats import check_format

if TYPE_CHECKING:
    from orchestrator.tracking.progress import Progress

FORMAT = 1
STATUS = "status.json"
_BEAT_SECONDS = 3
_SILENT_SECONDS = 60

State = Literal["running", "finished", "failed", "interrupted"]


class StageStatus(StageRecord):
    state: str  # waiting, running or done; or the study's state, if that stopped while this stage ran
    planned: int  # trials
    best: float | None


class Waiting(TypedDict):
    """What the cluster has not given the study yet."""

    what: str
    seconds: float  # so far
    limit_seconds: float | None  # after which the study stops


class Status(TypedDict):
    """What `leadsum.status` returns."""

    study: str
    state: State
    error: str | None
    stages: dict[str, StageStatus]
    format: NotRequired[int]  # these three are missing before the driver's first heartbeat
    seconds_left: NotRequired[float]
    updated: NotRequired[float]
    waiting: NotRequired[Waiting]  # only during a wait


@contextmanager
def keeping_status(storage: Storage, progress: "Progress") -> Iterator[None]:
    driver, stopped = Holder.this_process().encode().decode(), threading.Event()

    def write(state: str, error: str | None = None) -> None:
        with suppress(RunError, InputError, OSError):  # the study itself reports a fault of storage
            status: dict[str, object] = {
                "state": state,
                "error": error,
                "stages": _stages(progress),
                "seconds_left": progress.seconds_left(),
            }
            if state == "running" and (wait := progress.waiting):
                status["waiting"] = Waiting(what=wait.what, seconds=wait.seconds, limit_seconds=wait.limit)
            storage.write_json(STATUS, {"format": FORMAT, **status, "updated": time.time(), "driver": driver})

    def beat() -> None:
        write("running")
        while not stopped.wait(_BEAT_SECONDS):
            write("running")

    thread = threading.Thread(target=beat, name="leadsum-status", daemon=True)
    thread.start()
    ending: tuple[str, str | None] = ("interrupted", None)
    try:
        yield
        ending = ("finished", None)
    except Exception as error:
        ending = ("failed", str(error))
        raise
    finally:
        stopped.set()
        thread.join(_BEAT_SECONDS)
        if not thread.is_alive():  # else storage is out of reach, and this would wait for it too
            write(*ending)


def read_status(storage: Storage, study: str) -> Status:
    """A study whose driver has died, or has fallen silent, is interrupted."""
    try:
        status = check_format(storage.read_json(STATUS), FORMAT, f"{storage.location}/{STATUS}")
    except FileNotFoundError:
        return {"study": study, "state": "interrupted", "stages": {}, "error": None}
    driver = Holder.decode(status.pop("driver").encode())
    if status["state"] == "running" and (
        driver.is_known_dead() or time.time() - status["updated"] > _SILENT_SECONDS
    ):
        status["state"] = "interrupted"
        status.pop("waiting", None)
    for stage in status["stages"].values():
        if stage["state"] == "running":
            stage["state"] = status["state"]
    return cast(Status, {"study": study} | status)


def _stages(progress: "Progress") -> dict[str, StageStatus]:
    return {
        name: {"state": stage.state, **stage.record(), "planned": stage.planned, "best": stage.best}
        for name, stage in progress.stages.items()
    }
