"""A study in a folder of this machine, or of a file system that all nodes share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator.storage import base
from orchestrator.storage.base import Holder, Storage
from trainables.errors import InputError


class LocalStorage(Storage):
    is_local = True

    def __init__(self, root: Path) -> None:
        self._root = root
        self.location = str(root)

    def read(self, name: str) -> bytes:
        try:
            return self.path(name).read_bytes()
        except (IsADirectoryError, NotADirectoryError):
            raise FileNotFoundError(f"No such file: {self.path(name)}") from None

    def write(self, name: str, data: bytes) -> None:
        with base.replacing(self.path(name)) as file:
            file.write(data)

    def exists(self, name: str) -> bool:
        return self.path(name).is_file() or bool(self.list(name))

    def list(self, prefix: str = "") -> dict[str, int]:
        folder = base.checked(prefix)
        found = base.sizes(self._root, folder)
        return {name: size for name, size in found.items() if name != folder and base.is_content(name)}

    def delete(self, name: str) -> None:
        # Emptying the root must not remove the lock from under its holder.
        for path in [self.path(name)] if name else self._root.glob("*"):
            if path.name != base.LOCK:
                base.remove(path)

    def path(self, name: str) -> Path:
        return self._root / base.checked(name)

    def fetch(self, name: str) -> Path:
        return self.path(name)

    def publish(self, name: str) -> None:
        """Nothing to do: `path` is the store."""

    @contextmanager
    def lock(self) -> Iterator[None]:
        path = self.path(base.LOCK)
        lock = FileLock(path, blocking=False, preserve_lock_file=True, on_acquired=_sign)
        try:
            lock.acquire()
        except Timeout:
            raise Holder.decode(path.read_bytes()).refusal(self.location) from None
        except OSError as error:
            if error.errno in base.FULL:
                raise
            message = f"A study folder must be writable, but {self._root} is not: {error.strerror}."
            raise InputError(message) from error
        try:
            yield
        finally:
            lock.release()


def _sign(descriptor: int) -> None:
    """Leave this process's name in the lock file, for the message to a second driver."""
    os.ftruncate(descriptor, 0)
    os.write(descriptor, Holder.this_process().encode())
