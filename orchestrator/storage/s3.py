"""A study under an S3 prefix, with a mirror of its files on each node that works on it.

Each mirrored file has a receipt: the object's ETag with the file's size and time. While the receipt holds,
neither side has changed and there is nothing to transfer.
"""

import hashlib
import io
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path, PurePosixPath

from filelock import FileLock

from orchestrator.storage import base
from orchestrator.storage.base import LOCK, Holder, Storage, checked, is_content, replacing
from orchestrator.storage.s3_client import Conflict, Objects
from trainables.errors import InputError, RunError
from trainables.formats import cache_folder

HEARTBEAT_SECONDS = 3.0
BEATS_PER_LEASE = 10
_FILES_AT_ONCE = 8

log = logging.getLogger("leadsum")


class S3Storage(Storage):
    """The objects under s3://`bucket`/`prefix`."""

    is_local = False

    def __init__(self, bucket: str, prefix: str) -> None:
        self.objects = Objects(bucket, prefix)
        self.location = self.objects.url()
        self._has_lost_lock = False

    def read(self, name: str) -> bytes:
        return self.objects.get(checked(name))[0]

    def write(self, name: str, data: bytes) -> None:
        self._check_lock()
        etag = self.objects.put_file(checked(name), io.BytesIO(data))
        with self._file_lock(name):  # into the mirror too, or a later `publish` would delete it
            with replacing(self.path(name)) as file:
                file.write(data)
            self._accept(name, etag)

    def exists(self, name: str) -> bool:
        return any(map(is_content, self.objects.at(checked(name))))

    def list(self, prefix: str = "") -> dict[str, int]:
        found = self.objects.below(checked(prefix))
        return {name: version.size for name, version in found.items() if is_content(name)}

    def delete(self, name: str) -> None:
        self._check_lock()
        found = self.objects.at(checked(name)).keys() - {LOCK}
        # JSON files go first, so that none outlives the files that it describes.
        for file in sorted(found, key=lambda file: not file.endswith(".json")):
            self.objects.delete(file)
        base.remove(self.path(name))

    def path(self, name: str) -> Path:
        return self._cache / "files" / checked(name)

    def fetch(self, name: str) -> Path:
        self.download(checked(name))
        return self.path(name)

    def download(self, name: str, wanted: Callable[[str], bool] = lambda name: True) -> bool:
        """Bring the `wanted` files at or below `name` up to date, and say whether there are any."""
        # Looking here first keeps a file that another process fetches meanwhile from seeming stale.
        here = self._mirrored_files(name)
        there = {file: etag for file, etag in self._etags(name).items() if wanted(file)}
        for stale in filter(wanted, here - there.keys()):
            (path := self.path(stale)).unlink(missing_ok=True)
            self._receipt(stale).unlink(missing_ok=True)
            with suppress(OSError):  # its folders go too, if they are empty
                while (path := path.parent).is_relative_to(self.path(name)):
                    path.rmdir()

        def download_file(file: str) -> None:
            with self._file_lock(file), suppress(FileNotFoundError):  # deleted since the listing
                if not self._is_current(file, there[file]):
                    self._accept(file, self.objects.download(file, self.path(file)))

        _for_each([file for file, etag in there.items() if not self._is_current(file, etag)], download_file)
        return bool(there)

    def publish(self, name: str) -> None:
        self._check_lock()
        here, there = self._mirrored_files(checked(name)), self._etags(checked(name))
        changed = [file for file in sorted(here) if not self._is_current(file, there.get(file))]
        _for_each([file for file in changed if not file.endswith(".json")], self._upload)
        # JSON files describe the others, and a manifest all that lies beside and below it, so they go last.
        described = [file for file in changed if file.endswith(".json")]
        for file in sorted(described, key=lambda file: (-file.count("/"), file.endswith("manifest.json"))):
            self._upload(file)
        _for_each(sorted(there.keys() - here), self.objects.delete)

    def lock(self) -> AbstractContextManager[None]:
        self._has_lost_lock = False
        return _Lease(self.objects, on_lost=lambda: setattr(self, "_has_lost_lock", True))

    @contextmanager
    def temporary(self) -> Iterator[Storage]:
        """Ray Train writes with pyarrow, which marks each folder on the way with an empty object."""
        bucket, prefix, new = replace(self.objects, prefix=""), self.objects.prefix, []
        with suppress(InputError):  # the credentials may reach no higher
            for folder in PurePosixPath(prefix).parents[:-1]:
                if bucket.keys(str(folder), most=1):
                    break
                new.append(f"{folder}/")
        try:
            yield self
        finally:
            base.remove(self._cache)
            _for_each([*bucket.keys(prefix), *new], bucket.delete)

    def _check_lock(self) -> None:
        if self._has_lost_lock:
            raise RunError(f"Another driver took over {self.location} while this one could not connect.")

    @property
    def _cache(self) -> Path:
        """Found anew each time, since this object travels to nodes whose cache lies elsewhere."""
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
        name = f"{self.objects.bucket}-{_digest(endpoint + self.location)[:12]}"
        return cache_folder().absolute() / "s3" / name

    def _mirrored_files(self, name: str) -> set[str]:
        return set(filter(_is_mirrored, base.sizes(self.path(""), name)))

    def _etags(self, name: str) -> dict[str, str]:
        return {file: version.etag for file, version in self.objects.at(name).items() if _is_mirrored(file)}

    def _upload(self, name: str) -> None:
        stamp = self._stamp(name)
        self._write_receipt(name, self.objects.upload(name, self.path(name)), stamp)

    def _accept(self, name: str, etag: str) -> None:
        """Note that the mirrored file, just written, equals this version of the object."""
        # File times are coarse. Set back, this one differs from that of an edit in the same tick.
        earlier = self.path(name).stat().st_mtime - 2
        os.utime(self.path(name), (earlier, earlier))
        self._write_receipt(name, etag, self._stamp(name))

    def _is_current(self, name: str, etag: str | None) -> bool:
        try:
            return self._receipt(name).read_text() == f"{etag} {self._stamp(name)}"
        except FileNotFoundError:
            return False

    def _stamp(self, name: str) -> str:
        status = self.path(name).stat()
        return f"{status.st_size} {status.st_mtime_ns}"

    def _write_receipt(self, name: str, etag: str, stamp: str) -> None:
        with replacing(self._receipt(name)) as file:
            file.write(f"{etag} {stamp}".encode())

    def _receipt(self, name: str) -> Path:
        return self._cache / "receipts" / _digest(name)

    def _file_lock(self, name: str) -> FileLock:
        """Keeps out the other threads and processes of this node."""
        return FileLock(self._cache / "locks" / _digest(name)[:3])


class _Lease:
    """A lock on S3: an object that one driver creates with a conditional write, and keeps rewriting.

    No clocks are compared. Its holder is alive if the object changes while another driver watches.
    """

    def __init__(self, objects: Objects, on_lost: Callable[[], None]) -> None:
        self._objects = objects
        self._without_retry = replace(objects, retry_seconds=0)
        self._on_lost = on_lost
        self._holder = Holder.this_process()
        self._etag = ""
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._renew, name="leadsum-lease", daemon=True)

    def __enter__(self) -> None:
        condition = {"IfNoneMatch": "*"}
        while not self._claim(self._objects, condition):
            try:
                condition = {"IfMatch": self._abandoned_etag()}
            except FileNotFoundError:
                condition = {"IfNoneMatch": "*"}
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._thread.join(timeout=5)
        with suppress(RunError, InputError):  # a lease left behind expires
            if self._own_etag(self._without_retry):
                self._without_retry.delete(LOCK)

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
        # Counting reads, not seconds, keeps an outage from passing for the holder's silence.
        for _ in range(2 * BEATS_PER_LEASE):
            time.sleep(HEARTBEAT_SECONDS / 2)
            data, latest = self._objects.get(LOCK)
            if latest != etag:
                raise Holder.decode(data).refusal(self._objects.url())
        return etag

    def _renew(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            self._holder = replace(self._holder, beat=self._holder.beat + 1)
            with suppress(RunError, InputError):  # the next beat tries again
                if not self._claim(self._without_retry, {"IfMatch": self._etag}):
                    self._on_lost()
                    return


def _is_mirrored(name: str) -> bool:
    """MLflow's files are not: MLflow writes them in place, on one side only."""
    return is_content(name) and not name.startswith((base.TRACKING_DATABASE, f"{base.TRACKING_ARTIFACTS}/"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _for_each(files: Sequence[str], transfer: Callable[[str], None]) -> None:
    if files:
        # Unlike an executor's, this pool's threads do not delay Ctrl-C while they wait out an outage.
        with ThreadPool(min(_FILES_AT_ONCE, len(files))) as pool:
            pool.map(transfer, files, chunksize=1)
