"""File operations that stay correct when the disk fills or another process is at work."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from orchestrator.storage.names import PARTIAL
from trainables.errors import RunError

FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno not in FULL:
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
    with suppress(FileNotFoundError, NotADirectoryError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
