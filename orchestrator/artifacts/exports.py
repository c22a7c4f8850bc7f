"""Copies of a study's current outputs at the top of its folder, where people look for them."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.artifacts.manifests import Manifest
from orchestrator.artifacts.study_folder import StudyDescription
from orchestrator.storage import Storage
from trainables.formats import file_digest


@dataclass(frozen=True)
class Export:
    """A file or folder of a finished stage."""

    manifest: Manifest
    source: str  # its name within the stage

    @property
    def digest(self) -> str:
        return self.manifest.stored(self.source).digest

    def is_whole(self, storage: Storage, name: str) -> bool:
        """Whether the copy at `name` has every file, with the checksum that the stage recorded."""
        if not storage.exists(name):
            return False
        copy = storage.fetch(name)
        for file, entry in self.manifest.files_in(self.source).items():
            path = copy / file.removeprefix(self.source).lstrip("/")
            if not path.is_file() or file_digest(path) != entry["sha256"]:
                return False
        return True

    def copy(self, storage: Storage, name: str) -> None:
        path = storage.fetch(f"{self.manifest.folder}/{self.source}")
        if path.is_file():
            storage.write(name, path.read_bytes())
        else:
            shutil.copytree(path, storage.path(name))
            storage.publish(name)


def update_exports(
    storage: Storage, wanted: dict[str, Export], description: StudyDescription, save: Callable[[], None]
) -> None:
    """Copy what is new or damaged, and remove only what an earlier export wrote.

    Args:
        storage: The study's folder.
        wanted: What should lie at its top, by name.
        description: The study's, whose `exported` is kept up to date.
        save: Writes `description`, so that a copy that is cut short is made again.
    """
    exported = description["exported"]
    stale = [
        name
        for name, export in wanted.items()
        if exported.get(name) != export.digest or not export.is_whole(storage, name)
    ]
    dropped = exported.keys() - wanted.keys()
    if stale or dropped:
        exported |= dict.fromkeys(stale)
        save()
    for name in [*dropped, *stale]:
        storage.delete(name)
    for name in stale:
        wanted[name].copy(storage, name)
    description["exported"] = {name: export.digest for name, export in wanted.items()}
