"""A stage is done when its manifest has been written, last, and its files are as the manifest says."""

import json
import logging
from dataclasses import dataclass
from typing import Any

from orchestrator.storage import Storage
from trainables.formats import check_format, digest, file_digest

FORMAT = 1
MANIFEST = "manifest.json"
_ALWAYS_HASHED = 1 << 27  # bytes; a larger file, or one on S3, is checked by its size

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class ArtifactRef:
    """A file or folder of the study. Keys hash the digest, never the location."""

    location: str
    digest: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    folder: str
    result: dict[str, Any]
    files: dict[str, dict[str, Any]]  # size and sha256, by name within the folder
    started: float
    seconds: float
    cached: bool = False

    def stored(self, name: str = "") -> ArtifactRef:
        """A file or folder of this stage, with a digest of its content."""
        below = [
            (file.removeprefix(name), entry["sha256"])
            for file, entry in self.files.items()
            if f"{file}/".startswith(f"{name}/") or not name
        ]
        return ArtifactRef(f"{self.folder}/{name}".rstrip("/"), digest(below))


def write_manifest(
    storage: Storage, folder: str, result: dict[str, Any], started: float, seconds: float
) -> Manifest:
    storage.fetch(folder)
    files = {
        name.removeprefix(f"{folder}/"): {"size": size, "sha256": file_digest(storage.path(name))}
        for name, size in storage.list(folder).items()
        if name != f"{folder}/{MANIFEST}"
    }
    content = json.loads(
        json.dumps({"result": result, "files": files, "started": started, "seconds": seconds})
    )
    storage.write_json(f"{folder}/{MANIFEST}", {"format": FORMAT, **content})
    return Manifest(folder=folder, **content)


def read_manifest(storage: Storage, folder: str) -> Manifest | None:
    try:
        content = check_format(storage.read_json(f"{folder}/{MANIFEST}"), FORMAT, f"{folder}/{MANIFEST}")
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    del content["format"]
    return Manifest(folder=folder, cached=True, **content)


def find_whole(storage: Storage, folder: str) -> Manifest | None:
    """The finished stage in `folder`. A damaged one is removed, so that it is made again."""
    done = read_manifest(storage, folder)
    if done and (damaged := _first_damaged(storage, done)):
        log.warning("%s/%s is missing or damaged, so its stage runs again.", folder, damaged)
        storage.delete(folder)
        return None
    return done


def _first_damaged(storage: Storage, done: Manifest) -> str | None:
    sizes = storage.list(done.folder)
    for file, entry in done.files.items():
        name, is_hashed = f"{done.folder}/{file}", storage.is_local and entry["size"] < _ALWAYS_HASHED
        if sizes.get(name) != entry["size"] or (
            is_hashed and file_digest(storage.path(name)) != entry["sha256"]
        ):
            return file
    return None
