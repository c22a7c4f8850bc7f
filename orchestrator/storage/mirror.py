"""This node's copy of an S3 prefix.

Each copied file has a receipt: the object's ETag with the file's size and time. While the receipt
holds, neither side has changed and there is nothing to transfer.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

from filelock import FileLock

from orchestrator.storage import disk, names
from orchestrator.storage.objects import Objects
from trainables.user_cache import cache_folder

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
            with disk.replacing(self.root / name) as file:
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
        return set(filter(names.is_mirrored, disk.sizes(self.root, name)))

    def _etags(self, name: str) -> dict[str, str]:
        return {
            file: version.etag for file, version in self._objects.at(name).items() if names.is_mirrored(file)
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
        with disk.replacing(self._receipt(name)) as file:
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
