"""The interface that local folders and S3 prefixes share."""

import json
import shutil
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from orchestrator.storage import disk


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

    def write_file(self, name: str, source: Path) -> None:
        """Store a copy of a file of any size, without holding it in memory."""
        with source.open("rb") as original, disk.replacing(self.path(name)) as copy:
            shutil.copyfileobj(original, copy)
        self.publish(name)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, (json.dumps(value, indent=2) + "\n").encode())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.location!r})"
