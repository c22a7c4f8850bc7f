"""A study under an S3 prefix, with a mirror on each node that works on it."""

import io
from contextlib import AbstractContextManager
from pathlib import Path

from orchestrator.storage import disk, names
from orchestrator.storage.base import Storage
from orchestrator.storage.lease import Lease
from orchestrator.storage.mirror import Mirror
from orchestrator.storage.objects import Objects
from trainables.errors import RunError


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
        return self._objects.get(names.checked(name))[0]

    def write(self, name: str, data: bytes) -> None:
        self._check_not_superseded()
        etag = self._objects.put_file(names.checked(name), io.BytesIO(data))
        self._mirror.keep(name, data, etag)

    def exists(self, name: str) -> bool:
        return any(map(names.is_content, self._objects.at(names.checked(name))))

    def list(self, prefix: str = "") -> dict[str, int]:
        found = self._objects.below(names.checked(prefix))
        return {name: version.size for name, version in found.items() if names.is_content(name)}

    def delete(self, name: str) -> None:
        self._check_not_superseded()
        found = self._objects.at(names.checked(name)).keys() - {names.LOCK}
        # JSON files go first, so that none outlives the files it vouches for.
        for file in sorted(found, key=lambda file: not file.endswith(".json")):
            self._objects.delete(file)
        disk.remove(self.path(name))

    def path(self, name: str) -> Path:
        return self._mirror.root / names.checked(name)

    def fetch(self, name: str) -> Path:
        self._mirror.fetch(names.checked(name))
        return self.path(name)

    def publish(self, name: str) -> None:
        self._check_not_superseded()
        self._mirror.publish(names.checked(name))

    def lock(self) -> AbstractContextManager[None]:
        self._superseded = False
        return Lease(self._objects, on_lost=self._supersede)

    def _supersede(self) -> None:
        self._superseded = True

    def _check_not_superseded(self) -> None:
        if self._superseded:
            raise RunError(f"Another driver took over {self.location} while this one was out of reach.")
