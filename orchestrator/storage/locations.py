"""From a location as the user typed it to a storage, or to files on this node.

boto3 is imported only for an s3:// location.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from orchestrator.storage.base import LocalStorage, Storage, is_valid
from trainables.errors import InputError

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?P<bucket>[^/]*)/?(?P<key>.*)", re.DOTALL)


def open_storage(location: str | Path) -> Storage:
    """The files at a location, to read, write and list by name.

    Args:
        location: A local folder, which need not exist yet, or s3://bucket/prefix.
    """
    if address := _s3_address(str(location)):
        from orchestrator.storage.s3 import S3Storage

        storage = S3Storage(*address)
        storage.objects.check_access()
        return storage
    root = Path(location).expanduser().resolve()
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"A study needs a folder, but {nearest} is a file.")
    return LocalStorage(root)


def localize(path: str) -> str:
    """An absolute path or glob on this node for `path`, fetched first if it is on S3."""
    if not (address := _s3_address(path)):
        return str(Path(path).expanduser().absolute())
    from orchestrator.storage.s3 import S3Storage

    bucket, key = S3Storage(address[0], ""), address[1]
    pattern = key.split("/")
    folder = "/".join(takewhile(lambda part: not set(part) & set("*?["), pattern))
    found = bucket.download(key)  # a real name may look like a glob
    if not found and folder != key:
        found = bucket.download(folder, wanted=lambda name: _matches(name.split("/"), pattern))
    if not found:
        raise InputError(f"A path must match at least one file, but {path} matches none.")
    return str(bucket.path(key))


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob matches a file or a folder above it. Both come split at "/"."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _s3_address(location: str) -> tuple[str, str] | None:
    """The bucket and the key, or None for a local path."""
    if not (url := _URL.fullmatch(location)):
        return None
    if url["scheme"].lower() != "s3":
        raise InputError(
            f"A location must be a local path or s3://bucket/prefix, but got {url['scheme']}://."
        )
    if "@" in location and ":" in url["bucket"]:
        raise InputError("An s3:// location must not hold credentials: set them in the environment.")
    key = url["key"].rstrip("/")
    if not url["bucket"] or (key and not is_valid(key)):
        raise InputError(f"An S3 location must have the form s3://bucket/prefix, but got {location!r}.")
    return url["bucket"], key
