"""What all of leadsum's stored files share: format versions, digests, and the folder for a user's caches.

Every stored thing has a JSON description that names its format, so that an unknown one is refused rather than
misread.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from trainables.errors import InputError


def check_format(description: dict[str, Any], supported: int, where: object) -> dict[str, Any]:
    """Return a description, unless its `format` is missing or unknown.

    Args:
        description: The parsed JSON.
        supported: The newest format that the caller reads.
        where: What an error calls the file.
    """
    found = description.get("format") if isinstance(description, dict) else None
    if not isinstance(found, int):
        raise InputError(f"{where} was not written by leadsum: it names no format version.")
    if isinstance(found, bool) or found < 1:
        raise InputError(f"{where} has format {json.dumps(found)}, which never existed: formats start at 1.")
    if found > supported:
        raise InputError(f"{where} has format {found}, and this leadsum reads up to {supported}. Upgrade it.")
    return description


def read_description(path: Path, supported: int) -> dict[str, Any]:
    """The JSON object at `path`, whose format must be at most `supported`."""
    try:
        return check_format(json.loads(path.read_bytes()), supported, path)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def write_description(path: Path, version: int, description: dict[str, Any]) -> None:
    """Write a description atomically. Call it last, so that a folder which has one is complete."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps({"format": version, **description}, indent=1))
    partial.replace(path)


def digest(*values: object) -> str:
    """A short, stable name for any JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    """Where leadsum keeps what belongs to a user rather than to a study."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leadsum"
