"""From a location as the user typed it to a storage, or to files on this node."""

import re
from itertools import takewhile
from pathlib import Path

from orchestrator.storage import base
from orchestrator.storage.base import Storage
from orchestrator.storage.local import LocalStorage
from trainables.errors import InputError

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?P<bucket>[^/]*)/?(?P<key>.*)", re.DOTALL)


def open_storage(location: str | Path) -> Storage:
    """The storage at a local folder, which need not exist yet, or at s3://bucket/prefix."""
    if address := _s3_address(str(location)):
        from orchestrator.storage.s3 import S3Storage
        from orchestrator.storage.s3_client import Objects

        objects = Objects(*address)
        objects.check_access()
        return S3Storage(objects)
    root = Path(location).expanduser().resolve()
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"A study needs a folder, but {nearest} is a file.")
    return LocalStorage(root)


def localize(path: str) -> str:
    """An absolute path or glob on this node for `path`, fetched first if it is on S3."""
    if not (address := _s3_address(path)):
        return str(Path(path).expanduser().absolute())
    from orchestrator.storage.s3 import Mirror
    from orchestrator.storage.s3_client import Objects

    bucket, key = address
    mirror, pattern = Mirror(Objects(bucket, "")), key.split("/")
    folder = "/".join(takewhile(lambda part: not set(part) & set("*?["), pattern))
    found = mirror.fetch(key)  # a real name may look like a glob
    if not found and folder != key:
        found = mirror.fetch(folder, wanted=lambda name: base.matches(name.split("/"), pattern))
    if not found:
        raise InputError(f"A path must match at least one file, but {path} matches none.")
    return str(mirror.root / key)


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
    if not url["bucket"] or (key and not base.is_valid(key)):
        raise InputError(f"An S3 location must have the form s3://bucket/prefix, but got {location!r}.")
    return url["bucket"], key
