"""The interface through which a study reads and writes its folder, and that interface on a local disk.

Every write is atomic, because a driver may be killed at any moment and must find whole files when it
resumes. A lock keeps a second driver out.
"""

import errno
import json
import os
import shutil
import socket
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

from filelock import FileLock, Timeout

from trainables.errors import InputError, RunError

LOCK = ".leadsum.lock"
TRACKING_DATABASE = "mlflow.db"
TRACKING_ARTIFACTS = "mlartifacts"
SHAREABLE = "shareable"  # the report without text of the corpus
_PARTIAL = ".partial"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Storage(ABC):
    """A tree of files. Names are relative and "/"-separated; "" is the root. Picklable.

    Small files go through `read` and `write`. Code that needs real files calls `fetch`, works in
    `path`, then calls `publish`.
    """

    location: str
    is_local: bool

    @abstractmethod
    def read(self, name: str) -> bytes:
        """The content of a file, or FileNotFoundError."""

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Replace a file atomically."""

    @abstractmethod
    def exists(self, name: str) -> bool:
        """Whether `name` is a file, or a folder with a file below it."""

    @abstractmethod
    def list(self, prefix: str = "") -> dict[str, int]:
        """The size of every file below a folder, by full name, sorted."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Remove a file or folder, if it is there."""

    @abstractmethod
    def path(self, name: str) -> Path:
        """Where `name` lives on this node. No I/O."""

    @abstractmethod
    def fetch(self, name: str) -> Path:
        """Make `path(name)` equal the stored file or folder, and return it."""

    @abstractmethod
    def publish(self, name: str) -> None:
        """Make the stored file or folder equal `path(name)`. JSON files arrive last."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]:
        """Be the study's only driver, or raise an InputError that names the other."""

    @abstractmethod
    def temporary(self) -> AbstractContextManager["Storage"]:
        """Use this new location for a while, then remove it, and the folders that were made to hold it."""

    def write_file(self, name: str, source: Path) -> None:
        """Store a copy of a file of any size, without holding it in memory."""
        with source.open("rb") as original, replacing(self.path(name)) as copy:
            shutil.copyfileobj(original, copy)
        self.publish(name)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, (json.dumps(value, indent=2) + "\n").encode())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.location!r})"


class LocalStorage(Storage):
    """A folder of this machine, or of a file system that all nodes share."""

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
        with replacing(self.path(name)) as file:
            file.write(data)

    def exists(self, name: str) -> bool:
        return self.path(name).is_file() or bool(self.list(name))

    def list(self, prefix: str = "") -> dict[str, int]:
        folder = checked(prefix)
        found = sizes(self._root, folder)
        return {name: size for name, size in found.items() if name != folder and is_content(name)}

    def delete(self, name: str) -> None:
        # Emptying the root must not remove the lock from under its holder.
        for path in [self.path(name)] if name else self._root.glob("*"):
            if path.name != LOCK:
                remove(path)

    def path(self, name: str) -> Path:
        return self._root / checked(name)

    def fetch(self, name: str) -> Path:
        return self.path(name)

    def publish(self, name: str) -> None:
        """Nothing to do: `path` is the store."""

    @contextmanager
    def lock(self) -> Iterator[None]:
        path = self.path(LOCK)
        lock = FileLock(path, blocking=False, preserve_lock_file=True, on_acquired=_sign)
        try:
            lock.acquire()
        except Timeout:
            raise Holder.decode(path.read_bytes()).refusal(self.location) from None
        except OSError as error:
            if error.errno in _DISK_FULL:
                raise
            message = f"A study folder must be writable, but {self._root} is not: {error.strerror}."
            raise InputError(message) from error
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def temporary(self) -> Iterator[Storage]:
        new = [folder for folder in self._root.parents if not folder.exists()]
        try:
            yield self
        finally:
            remove(self._root)
            for folder in new:
                with suppress(OSError):  # something else has been put there since
                    folder.rmdir()


def _sign(descriptor: int) -> None:
    """Leave this process's name in the lock file, for the message to a second driver."""
    os.ftruncate(descriptor, 0)
    os.write(descriptor, Holder.this_process().encode())


@dataclass(frozen=True, kw_only=True)
class Holder:
    """The process that holds a study's lock."""

    host: str = "an unknown host"
    pid: int = 0
    since: str = "an unknown time"
    process_table: str = ""
    token: str = ""
    beat: int = 0

    @classmethod
    def this_process(cls) -> Self:
        return cls(
            host=socket.gethostname(),
            pid=os.getpid(),
            since=time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
            process_table=_process_table(),
            token=uuid.uuid4().hex,
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        try:
            return cls(**json.loads(data))
        except (ValueError, TypeError):
            return cls()

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    def is_known_dead(self) -> bool:
        """False for a process on another machine, which cannot be looked for."""
        if self.process_table != _process_table():
            return False
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        with suppress(OSError):  # a zombie is dead, but not yet collected by its parent
            return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        return False

    def refusal(self, location: str) -> InputError:
        return InputError(
            f"A study has one driver at a time, but {location} is in use by process {self.pid} on "
            f"{self.host}, since {self.since}. Wait for it, stop it, or choose another --out."
        )


def _process_table() -> str:
    """Equal for two processes only if they see the same pids: containers can share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def is_valid(name: str) -> bool:
    """Whether a file could have this name: no part of it is empty, "." or ".."."""
    return not {"", ".", ".."} & set(name.split("/"))


def checked(name: str) -> str:
    """`name` without a trailing slash. It must not lead out of the storage."""
    trimmed = name.removesuffix("/")
    if name and not is_valid(trimmed):
        raise ValueError(f"A stored name must be relative, without '.' or '..' parts, but got {name!r}.")
    return trimmed


def is_content(name: str) -> bool:
    """False for the lock and for whatever is still being written."""
    return not any(part == LOCK or part.endswith((_PARTIAL, ".tmp")) for part in name.split("/"))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        raise RunError(
            f"Cannot write {path}: {error.strerror}. Free some space, then run the same command again."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def sizes(root: Path, name: str) -> dict[str, int]:
    """The size of every file at or below `root / name`, by its name relative to `root`."""
    start = root / name
    below = (Path(folder, file) for folder, _, files in os.walk(start) for file in files)
    found = {}
    for path in [start] if start.is_file() else below:
        with suppress(FileNotFoundError):
            found[path.relative_to(root).as_posix()] = path.stat().st_size
    return dict(sorted(found.items()))


def remove(path: Path) -> None:
    """Remove a file or folder, if it is there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
