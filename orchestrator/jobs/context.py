"""What every job of a study needs on the node where it lands."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.storage import Storage, localize
from trainables.errors import InputError, RunError
from trainables.formats import digest
from trainables.plugins import load_plugin, trust
from trainables.settings import Params


class HaltError(RunError):
    """Storage has failed, which says nothing about the trial that met it."""


@dataclass(frozen=True, kw_only=True)
class WorkerContext:
    storage: Storage
    plugins: dict[str, str] = field(default_factory=dict)  # source by file name
    revisions: dict[str, str] = field(default_factory=dict)  # of the files and models that parameters name
    copies: dict[str, str] = field(default_factory=dict)  # where such files lie in a remote storage

    @property
    def cache(self) -> Path:
        """One for each node, because SQLite cannot be shared over a network file system."""
        return self.storage.path(f"cache/{socket.gethostname()}/{digest(self.revisions, self.plugins)}")

    @property
    def hub_commits(self) -> dict[str, str]:
        """The commit of each model that comes from the Hugging Face Hub, whose revision is NAME@COMMIT."""
        return {
            name: revision.removeprefix(f"{name}@")
            for name, revision in self.revisions.items()
            if revision.startswith(f"{name}@")
        }

    def load_plugins(self) -> None:
        """For a process that has not run them yet."""
        for name, source in self.plugins.items():
            load_plugin(name, source)
        self.trust_plugins()

    def trust_plugins(self) -> None:
        """Let this user load the study's models later, on this node, without a question."""
        for source in self.plugins.values():
            with suppress(OSError):  # with no cache folder, loading the model will say what to do
                trust(source)

    def with_local_files(self, params: Params) -> Params:
        """The parameters, with this node's path for each file or folder that lies elsewhere."""
        return {
            name: self._local(value) if isinstance(value, str) else value for name, value in params.items()
        }

    def _local(self, value: str) -> str:
        if value in self.copies:
            return str(self.fetch(self.copies[value]))
        if value in self.revisions and "://" in value:
            with _halting():
                return localize(value)
        return value

    def fetch(self, name: str) -> Path:
        with _halting():
            return self.storage.fetch(name)

    def publish(self, name: str) -> None:
        with _halting():
            self.storage.publish(name)

    def read(self, name: str) -> bytes:
        with _halting():
            return self.storage.read(name)

    def write(self, name: str, data: bytes) -> None:
        with _halting():
            self.storage.write(name, data)


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        raise HaltError(str(error)) from error
