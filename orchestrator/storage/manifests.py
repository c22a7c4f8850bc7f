"""Manifests: a stage is done when its manifest is there, and its files are as the manifest says.

The manifest is written last, so a stage that a killed driver left half made has none.
"""

import functools
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from orchestrator.storage import Storage
from trainables.formats import check_format, digest, file_digest
from trainables.settings import Params

ROOT = Path(__file__).parents[2]
FORMAT = 2
MANIFEST = "manifest.json"
_ALWAYS_HASHED = 1 << 27  # bytes; a larger file, or one on S3, is checked by its size

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class ArtifactRef:
    """A file or folder of the study. Keys hash the digest, never the location."""

    location: str
    digest: str


class FileEntry(TypedDict):
    size: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A finished stage. Format 1 has no `version`, `code` or `settings`."""

    folder: str
    result: Any  # its shape goes with the kind of stage
    files: dict[str, FileEntry]  # by name within the folder
    started: float
    seconds: float
    version: int = 1  # of the stage
    code: str | None = None  # the digest of the source that made it
    settings: Params = field(default_factory=dict)  # as resolved, with the defaults of the time
    cached: bool = False  # whether an earlier run made it

    def stored(self, name: str = "") -> ArtifactRef:
        """A file or folder of this stage, with a digest of its content."""
        below = [(file.removeprefix(name), entry["sha256"]) for file, entry in self.files_in(name).items()]
        return ArtifactRef(f"{self.folder}/{name}".rstrip("/"), digest(below))

    def files_in(self, name: str) -> dict[str, FileEntry]:
        """The file of this name, or those below the folder of this name."""
        return {
            file: entry for file, entry in self.files.items() if not name or f"{file}/".startswith(f"{name}/")
        }


@functools.cache
def code_digest() -> str:
    """A digest of leadsum's own source, as installed or as edited in a checkout."""
    packages = ("orchestrator", "search_spaces", "trainables")
    files = sorted(file for package in packages for file in (ROOT / package).rglob("*.py"))
    return digest([file_digest(file) for file in files])


def write_manifest(
    storage: Storage,
    folder: str,
    result: Mapping[str, object],
    *,
    started: float,
    seconds: float,
    version: int,
    settings: Params,
) -> Manifest:
    """Mark the stage in `folder` as done, with a checksum of each of its files."""
    storage.fetch(folder)
    files = {
        name.removeprefix(f"{folder}/"): FileEntry(size=size, sha256=file_digest(storage.path(name)))
        for name, size in storage.list(folder).items()
        if name != f"{folder}/{MANIFEST}"
    }
    manifest = Manifest(
        folder=folder,
        result=json.loads(json.dumps(result)),  # as a later run will read it
        files=files,
        started=started,
        seconds=seconds,
        version=version,
        code=code_digest(),
        settings=settings,
    )
    content = {name: value for name, value in asdict(manifest).items() if name not in ("folder", "cached")}
    storage.write_json(f"{folder}/{MANIFEST}", {"format": FORMAT, **content})
    return manifest


def read_manifest(storage: Storage, folder: str) -> Manifest | None:
    """The manifest in `folder`, or None if it has no readable one. The stage's files are not checked."""
    try:
        content = check_format(storage.read_json(f"{folder}/{MANIFEST}"), FORMAT, f"{folder}/{MANIFEST}")
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    del content["format"]
    return Manifest(folder=folder, cached=True, **content)


def find_whole(storage: Storage, folder: str) -> Manifest | None:
    """The finished stage in `folder`. A damaged one is removed, so that it is made again."""
    if (done := read_manifest(storage, folder)) is None:
        return None
    sizes = storage.list(folder)
    for file, entry in done.files.items():
        name, is_hashed = f"{folder}/{file}", storage.is_local and entry["size"] < _ALWAYS_HASHED
        if sizes.get(name) != entry["size"] or (
            is_hashed and file_digest(storage.path(name)) != entry["sha256"]
        ):
            log.warning("%s is missing or damaged, so its stage runs again.", name)
            storage.delete(folder)
            return None
    return done
