"""A lock on S3: an object that one driver creates conditionally and keeps rewriting.

No clocks are compared. A holder is alive if its object changes while another driver watches.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from orchestrator.storage.holder import Holder
from orchestrator.storage.names import LOCK
from orchestrator.storage.objects import Objects
from orchestrator.storage.requests import Conflict
from trainables.errors import InputError, RunError

HEARTBEAT_SECONDS = 3.0
BEATS_PER_LEASE = 10

log = logging.getLogger("leadsum")


class Lease:
    def __init__(self, objects: Objects, on_lost: Callable[[], None]) -> None:
        self._objects = objects
        self._impatient = replace(objects, patience=0)
        self._on_lost = on_lost
        self._holder = Holder.this_process()
        self._etag = ""
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="leadsum-lease", daemon=True)

    def __enter__(self) -> None:
        condition = {"IfNoneMatch": "*"}
        while not self._claim(self._objects, condition):
            try:
                condition = {"IfMatch": self._abandoned_etag()}
            except FileNotFoundError:
                condition = {"IfNoneMatch": "*"}
        self._heart.start()

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._heart.join(timeout=5)
        with suppress(RunError, InputError):  # a lease left behind expires
            if self._own_etag(self._impatient):
                self._impatient.delete(LOCK)

    def _claim(self, objects: Objects, condition: dict[str, str]) -> bool:
        try:
            self._etag = objects.put(LOCK, self._holder.encode(), **condition)
        except (Conflict, FileNotFoundError):
            # A write whose answer was lost conflicts with itself when it is repeated.
            self._etag = self._own_etag(objects)
        return bool(self._etag)

    def _own_etag(self, objects: Objects) -> str:
        try:
            data, etag = objects.get(LOCK)
        except FileNotFoundError:
            return ""
        return etag if Holder.decode(data).token == self._holder.token else ""

    def _abandoned_etag(self) -> str:
        """The ETag of a dead holder's lease. A live holder is an InputError."""
        data, etag = self._objects.get(LOCK)
        holder = Holder.decode(data)
        if holder.is_known_dead():
            return etag
        seconds = HEARTBEAT_SECONDS * BEATS_PER_LEASE
        log.info("Watching for up to %.0f s whether the driver on %s is still alive.", seconds, holder.host)
        # Counting looks, not seconds, keeps an outage from passing for the holder's silence.
        for _ in range(2 * BEATS_PER_LEASE):
            time.sleep(HEARTBEAT_SECONDS / 2)
            data, latest = self._objects.get(LOCK)
            if latest != etag:
                raise Holder.decode(data).refusal(self._objects.url())
        return etag

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            self._holder = replace(self._holder, beat=self._holder.beat + 1)
            with suppress(RunError, InputError):  # the next beat tries again
                if not self._claim(self._impatient, {"IfMatch": self._etag}):
                    self._on_lost()
                    return
