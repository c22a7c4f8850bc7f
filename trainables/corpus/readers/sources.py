"""The byte streams behind a path: files, members of archives, or standard input."""

import io
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from trainables.corpus.readers import names
from trainables.corpus.readers.limits import check_expansion
from trainables.corpus.readers.paths import find_files
from trainables.corpus.readers.streams import decompressed, reporting_damage
from trainables.errors import InputError

Members = dict[str, Callable[[], Any]]  # how to open each, by its name in the archive


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    open_raw: Callable[[], Any]
    split: str | None = None
    target: "Source | None" = None  # the file of summaries that runs parallel to this one

    @property
    def suffix(self) -> str:
        return names.uncompressed(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        with reporting_damage(self.name), self.open_raw() as raw:
            yield decompressed(raw)


STANDARD_INPUT = Source("standard input", lambda: getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


@contextmanager
def open_sources(path: str | Path) -> Iterator[list[Source]]:
    """The sources in order of name. Those inside archives can be opened until the block ends."""
    with ExitStack() as stack:
        sources = []
        for file, split in find_files(path).items():
            with reporting_damage(str(file)):
                members = _members(file, stack) if file.is_file() else None  # a pipe is read only once
            if members is None:
                sources.append(Source(str(file), partial(file.open, "rb", buffering=0), split))
            else:
                sources += _member_sources(file, members, split)
        yield _paired(sources)


def _members(file: Path, stack: ExitStack) -> Members | None:
    with file.open("rb", buffering=0) as raw:
        stream = decompressed(raw, head=512)
        head = stream.peek()
        if head.startswith(b"PK\x03\x04"):
            return _zip_members(file, stack)
        if head[257:263] in (b"ustar\0", b"ustar "):
            return _tar_members(file, stream, stack)
    return None


def _zip_members(file: Path, stack: ExitStack) -> Members | None:
    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
    except (NotImplementedError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    if "[Content_Types].xml" in archive.namelist():  # an Office document
        return None
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    check_expansion(file.stat().st_size, sum(entry.file_size for entry in entries), str(file))
    return {entry.filename: partial(_open_zipped, archive, entry) for entry in entries}


def _open_zipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    try:
        return archive.open(entry)
    except (RuntimeError, ValueError) as error:  # a password, an unknown compression or a broken name
        raise InputError(f"Cannot read {entry.filename} in {archive.filename}: {error}.") from error


def _tar_members(file: Path, stream: io.BufferedReader, stack: ExitStack) -> Members:
    # Members are read out of order, which a compressed stream cannot do. The plain copy is one nameless
    # file, so no name in the archive ever reaches the file system.
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    packed = file.stat().st_size
    while chunk := stream.read(1 << 20):
        copy.write(chunk)
        check_expansion(packed, copy.tell(), str(file))
    copy.seek(0)
    archive = stack.enter_context(tarfile.open(fileobj=copy, mode="r:"))  # noqa: SIM115
    return {entry.name: partial(archive.extractfile, entry) for entry in archive if entry.isfile()}


def _member_sources(file: Path, members: Members, split: str | None) -> list[Source]:
    sources = []
    for name in sorted(members, key=names.natural_order):
        parts = [part for part in PurePosixPath(name.replace("\\", "/")).parts if part not in ("/", "..")]
        if not any(map(names.is_stray, parts)):
            sources.append(Source(str(file.joinpath(*parts)), members[name], names.split_in(*parts) or split))
    if not sources:
        raise InputError(f"The archive {file} holds no data files.")
    return sources


def _paired(sources: list[Source]) -> list[Source]:
    """Fold each file of summaries into the file of articles that it runs parallel to."""
    by_name = {source.name: source for source in sources}
    for source in sources:
        if names.side(source.name) == "source" and names.partner(source.name) in by_name:
            by_name[source.name] = replace(source, target=by_name.pop(names.partner(source.name)))
    return list(by_name.values())
