"""JOINED: A lock on S3: an object that one driver creates conditionally and keeps rewriting.

No clocks are compared. A holder is alive if its object changes while another driver watches.

This node's copy of an S3 prefix.

Each copied file has a receipt: the object's ETag with the file's size and time. While the receipt
holds, neither side has changed and there is nothing to transfer.

A study under an S3 prefix, with a mirror on each node that works on it.
"""

import hashlib
import io
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

from filelock import FileLock

from orchestrator.storage import base
from orchestrator.storage.base import LOCK, Holder, Storage
from orchestrator.storage.s3_client import Conflict, Objects
from trainables.errors import InputError, RunError
from trainables.user_cache import cache_folder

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


TRANSFERS = 8


class Mirror:
    def __init__(self, objects: Objects) -> None:
        cache = cache_folder().absolute()
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
        self._home = cache / "s3" / f"{objects.bucket}-{_digest(endpoint + objects.url())[:12]}"
        self._objects = objects
        self.root = self._home / "files"

    def fetch(self, name: str, wanted: Callable[[str], bool] = lambda name: True) -> list[str]:
        """Bring the `wanted` files at or below `name` up to date, and return their names."""
        # Looking here first keeps a file that another process fetches meanwhile from seeming stale.
        here = self._files(name)
        there = {file: etag for file, etag in self._etags(name).items() if wanted(file)}
        for stale in filter(wanted, here - there.keys()):
            self._drop(stale, top=self.root / name)
        changed = [file for file, etag in there.items() if not self._is_current(file, etag)]
        _for_each(changed, lambda file: self._download(file, there[file]))
        return list(there)

    def publish(self, name: str) -> None:
        here, there = self._files(name), self._etags(name)
        changed = [file for file in sorted(here) if not self._is_current(file, there.get(file))]
        _for_each([file for file in changed if not file.endswith(".json")], self._upload)
        # JSON files vouch for the others, and a manifest for all that lies beside and below it.
        vouchers = [file for file in changed if file.endswith(".json")]
        for file in sorted(vouchers, key=lambda file: (-file.count("/"), file.endswith("manifest.json"))):
            self._upload(file)
        _for_each(sorted(there.keys() - here), self._objects.delete)

    def keep(self, name: str, data: bytes, etag: str) -> None:
        """Take in an object just written, which a later `publish` would otherwise delete."""
        with self._lock(name):
            with base.replacing(self.root / name) as file:
                file.write(data)
            self._accept(name, etag)

    def _download(self, name: str, etag: str) -> None:
        with self._lock(name), suppress(FileNotFoundError):  # deleted since the listing
            if not self._is_current(name, etag):
                self._accept(name, self._objects.download(name, self.root / name))

    def _upload(self, name: str) -> None:
        stamp = self._stamp(name)
        self._write_receipt(name, self._objects.upload(name, self.root / name), stamp)

    def _accept(self, name: str, etag: str) -> None:
        # File times are coarse: set back, this one differs from that of an edit in the same tick.
        earlier = (self.root / name).stat().st_mtime - 2
        os.utime(self.root / name, (earlier, earlier))
        self._write_receipt(name, etag, self._stamp(name))

    def _drop(self, name: str, top: Path) -> None:
        path = self.root / name
        path.unlink(missing_ok=True)
        self._receipt(name).unlink(missing_ok=True)
        with suppress(OSError):
            while (path := path.parent).is_relative_to(top):
                path.rmdir()

    def _files(self, name: str) -> set[str]:
        return set(filter(base.is_mirrored, base.sizes(self.root, name)))

    def _etags(self, name: str) -> dict[str, str]:
        return {
            file: version.etag for file, version in self._objects.at(name).items() if base.is_mirrored(file)
        }

    def _is_current(self, name: str, etag: str | None) -> bool:
        try:
            return self._receipt(name).read_text() == f"{etag} {self._stamp(name)}"
        except FileNotFoundError:
            return False

    def _stamp(self, name: str) -> str:
        status = (self.root / name).stat()
        return f"{status.st_size} {status.st_mtime_ns}"

    def _write_receipt(self, name: str, etag: str, stamp: str) -> None:
        with base.replacing(self._receipt(name)) as file:
            file.write(f"{etag} {stamp}".encode())

    def _receipt(self, name: str) -> Path:
        return self._home / "receipts" / _digest(name)

    def _lock(self, name: str) -> FileLock:
        """Keeps out the other threads and processes of this node."""
        return FileLock(self._home / "locks" / _digest(name)[:3])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _for_each(files: Sequence[str], transfer: Callable[[str], None]) -> None:
    if files:
        # Unlike an executor's, this pool's threads do not delay Ctrl-C while they wait out an outage.
        with ThreadPool(min(TRANSFERS, len(files))) as pool:
            pool.map(transfer, files, chunksize=1)


class S3Storage(Storage):
    is_local = False

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._superseded = False
        self.location = objects.url()

    @property
    def _mirror(self) -> Mirror:
        """Found anew each time: this object travels to nodes whose cache lies elsewhere."""
        return Mirror(self._objects)

    def read(self, name: str) -> bytes:
        return self._objects.get(base.checked(name))[0]

    def write(self, name: str, data: bytes) -> None:
        self._check_not_superseded()
        etag = self._objects.put_file(base.checked(name), io.BytesIO(data))
        self._mirror.keep(name, data, etag)

    def exists(self, name: str) -> bool:
        return any(map(base.is_content, self._objects.at(base.checked(name))))

    def list(self, prefix: str = "") -> dict[str, int]:
        found = self._objects.below(base.checked(prefix))
        return {name: version.size for name, version in found.items() if base.is_content(name)}

    def delete(self, name: str) -> None:
        self._check_not_superseded()
        found = self._objects.at(base.checked(name)).keys() - {base.LOCK}
        # JSON files go first, so that none outlives the files it vouches for.
        for file in sorted(found, key=lambda file: not file.endswith(".json")):
            self._objects.delete(file)
        base.remove(self.path(name))

    def path(self, name: str) -> Path:
        return self._mirror.root / base.checked(name)

    def fetch(self, name: str) -> Path:
        self._mirror.fetch(base.checked(name))
        return self.path(name)

    def publish(self, name: str) -> None:
        self._check_not_superseded()
        self._mirror.publish(base.checked(name))

    def lock(self) -> AbstractContextManager[None]:
        self._superseded = False
        return Lease(self._objects, on_lost=self._supersede)

    def _supersede(self) -> None:
        self._superseded = True

    def _check_not_superseded(self) -> None:
        if self._superseded:
            raise RunError(f"Another driver took over {self.location} while this one was out of reach.")
