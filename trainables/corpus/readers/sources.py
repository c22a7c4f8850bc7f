"""The streams of bytes behind a path: its files, the members of its archives, or standard input.

A name says which split a file belongs to, whether it has a parallel file, or that it is no data at all. The
limits lie far above real documents, so that a broken file is refused before it fills memory.
"""

import glob
import io
import lzma
import os
import re
import sys
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from trainables.corpus.document import SPLITS
from trainables.errors import InputError
from trainables.text.decoding import find_encoding, undecodable

MAX_RECORD = 20_000_000  # characters; War and Peace has 3.2 million
MAX_JSON_DEPTH = 500
_MAX_EXPANSION = 200  # prose packs about 3 to 1
_SMALL_ARCHIVE = 100_000_000  # bytes that any archive may unpack to
_HEAD = 1 << 20  # bytes from which a file's encoding and format are told
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STRAY = re.compile(
    r"""
      \..* | _\w+ | ~\$.* | .*~ | thumbs\.db | desktop\.ini
    | readme.* | (licen[cs]e|copying|changelog|citation)(\.\w+)? | (?-i:LICEN[CS]E[-_].*)
    | (notes?|notice|authors|vocab|requirements|checksums?|(md5|sha\d+)sums?)(\.(txt|md|rst))?
    | (dataset[-_](infos?|dict|metadata)|state|meta|metadata|manifest|croissant)\.json | cache-\w+\.arrow
    | .*\.(py|pyc|ipynb|sh|ya?ml|toml|cfg|ini|log|lock|bak|bib|crc|md5|sha\d+|png|jpe?g|gif|svg)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PARTNERS = {"source": "target", "target": "source", "src": "tgt", "tgt": "src"}
_SIDE = re.compile(r"(?<![a-z])(source|target|src|tgt)(?![a-z])", re.IGNORECASE)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
RECORD_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, ".parquet", ".arrow", ".xlsx", ".story", ".zip", ".tar")


def split_named(name: str) -> str | None:
    """The split that the whole of `name` is a word for."""
    return _SPLIT_WORDS.get(unicodedata.normalize("NFKC", name).lower().strip().rstrip("."))


def split_in(*names: str) -> str | None:
    """The split in the last of `names` that has a word for exactly one, as `cnn.Valid-03.csv` does."""
    for name in reversed(names):
        splits = {split_named(word.lower().removesuffix("set")) for word in _WORD.findall(name)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def _is_stray(name: str) -> bool:
    return _STRAY.fullmatch(name) is not None


def _natural_order(name: str) -> str:
    """A sort key that puts `part-2` before `part-10`, and leaves hexadecimal names in their order."""
    return re.sub(r"\d++(?![^\W_])", lambda number: number[0].zfill(20), name) + "\0" + name


def uncompressed(name: str) -> PurePath:
    """The path without a suffix such as `.gz`."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def side(name: str) -> str | None:
    """Whether the name is that of the "source" or the "target" of two parallel files."""
    path = uncompressed(name)
    match = _SIDE.search(path.name)
    if not match or path.suffix.lower() in RECORD_SUFFIXES:
        return None
    return "source" if match[0].lower() in ("source", "src") else "target"


def partner(name: str) -> str:
    """The path of the other file, for one that has a `side`."""
    path = PurePath(name)
    return str(path.with_name(_SIDE.sub(_swap_side, path.name, count=1)))


def _swap_side(match: re.Match[str]) -> str:
    other = _PARTNERS[match[0].lower()]
    return other.upper() if match[0].isupper() else other.title() if match[0].istitle() else other


def corpus_files(path: str | Path) -> list[Path]:
    """The files behind a file, folder or glob: train first, then validation, test and the rest."""
    files = find_files(path)
    return sorted(files, key=lambda file: split_rank(files[file]))


def find_files(path: str | Path) -> dict[Path, str | None]:
    """Each file, in order of name, with the split that its name or folder gives."""
    given = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on "~draft.csv")
    try:
        root, files = _expand(given) if str(path) else (given, [])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if not files:
        problem = "holds no data files" if str(path) and given.is_dir() else "matches no file"
        raise InputError(f"The path {str(path)!r} {problem}.")
    # The folder that was asked for may be called "test_corpus" without being a test split.
    default = split_named(root.name) if root != given.parent or not given.exists() else None
    ordered = sorted({*files, *_partners(files)}, key=lambda file: _natural_order(str(file)))
    return {file: split_in(*file.relative_to(root).parts) or default for file in ordered}


def split_rank(split: str | None) -> int:
    """A sort key that puts train first, then validation, test and the rest."""
    return SPLITS.index(split) if split else len(SPLITS)


def _expand(given: Path) -> tuple[Path, list[Path]]:
    """The folder below which names count, and the files in it."""
    if given.is_dir():
        return given, list(_walk(given))
    if given.exists():
        return given.parent, [given]
    root = Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))
    matches = [Path(match) for match in glob.glob(str(given), recursive=True)]  # noqa: PTH207 (may be absolute)
    kept = [match for match in matches if not any(map(_is_stray, match.relative_to(root).parts))]
    return root, [file for match in kept for file in (_walk(match) if match.is_dir() else [match])]


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    for entry in folder.iterdir():
        if _is_stray(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry, above | {real})
        elif entry.is_file() or not entry.exists():  # a broken link is reported, not lost
            yield entry


def _partners(files: list[Path]) -> list[Path]:
    partners = (Path(partner(str(file))) for file in files if side(file.name))
    return [partner for partner in partners if partner.is_file()]


def check_record_size(size: int, where: str) -> None:
    """Refuse a record of more than `MAX_RECORD` characters."""
    if size > MAX_RECORD:
        raise InputError(f"{where}: a record may hold at most {MAX_RECORD:,} characters; this one has more.")


def check_expansion(packed: int, unpacked: int, where: str) -> None:
    """Refuse an archive that unpacks to far more than prose could."""
    if unpacked > max(_SMALL_ARCHIVE, _MAX_EXPANSION * packed):
        raise InputError(
            f"{where}: an archive may unpack to at most {_MAX_EXPANSION} times its size; "
            f"these {packed:,} bytes give {unpacked:,} or more."
        )


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def _decompressed(raw: Any, head: int = _HEAD) -> io.BufferedReader:
    """The stream's content, buffered so that `peek` shows up to `head` bytes of it."""
    from xopen import xopen

    stream = _Nameless(raw, head)
    content = xopen(stream, "rb", threads=0)
    return stream if content is stream else io.BufferedReader(_Unpacked(content), head)


class _Nameless(io.BufferedReader):
    """Hides the file's name, so that xopen goes by its content: browsers unpack a .gz and keep the name."""

    name = ""


class _Unpacked(io.RawIOBase):
    """A decompressor's output. Each of xopen's back ends has its own error; here all are OSError."""

    def __init__(self, content: IO[bytes]) -> None:
        self._content: Any = content

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._content.readinto(buffer)
        except Exception as error:
            raise OSError(str(error)) from error


class DecodedText:
    """A stream's characters, with `head` to look at before any of them is consumed."""

    def __init__(self, stream: io.BufferedReader, name: str, encoding: str | None = None) -> None:
        head = stream.peek()
        self.name = name
        self.encoding = find_encoding(head, name, encoding)
        start = head.decode(self.encoding, errors="ignore").removeprefix("\ufeff").replace("\r\n", "\n")
        self.head = start.replace("\r", "\n")
        # A lone carriage return ends lines only if it ends the first; scraped articles hold stray ones.
        newline = None if "\r" in start.partition("\n")[0] else "\n"
        self._stream = io.TextIOWrapper(stream, self.encoding, newline=newline)
        self._whole_lines = 0
        self._last_line = 1

    @property
    def where(self) -> str:
        """The place of what was last read."""
        return f"{self.name}, line {self._last_line}"

    def readline(self, size: int) -> str:
        try:
            line = self._stream.readline(size)
        except UnicodeError as error:
            ahead = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise undecodable(f"{self.name}, line {self._whole_lines + ahead + 1}", self.encoding) from error
        if line:
            self._last_line = self._whole_lines + 1
        if line.endswith("\n"):
            self._whole_lines += 1
        # Joining files that each have a byte-order mark leaves marks at the starts of lines.
        return (line[:-2] + "\n" if line.endswith("\r\n") else line).removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        while line := self.readline(MAX_RECORD + 1):
            check_record_size(len(line), self.where)
            yield line

    def read(self) -> str:
        whole = io.StringIO()
        for line in self:
            whole.write(line)
            check_record_size(whole.tell(), self.name)
        return whole.getvalue()


_Members = dict[str, Callable[[], Any]]  # how to open each, by its name in the archive


@dataclass(frozen=True, slots=True)
class Source:
    """A file, or a member of an archive.

    Attributes:
        name: Its path, which messages show.
        open_raw: Opens its bytes, which may be compressed.
        split: The split that its name or its folder gives.
        target: The file that holds its summaries.
        id: Its id, if it is one article in a pair of folders. Otherwise `target` has a summary a line.
    """

    name: str
    open_raw: Callable[[], Any]
    split: str | None = None
    target: "Source | None" = None
    id: str | None = None

    @property
    def suffix(self) -> str:
        return uncompressed(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Its content, decompressed. Damage that shows while it is read is an InputError."""
        with _reporting_damage(self.name), self.open_raw() as raw:
            yield _decompressed(raw)


STANDARD_INPUT = Source("standard input", lambda: getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


@contextmanager
def open_sources(path: str | Path) -> Iterator[list[Source]]:
    """The sources in order of name. Those inside archives can be opened until the block ends."""
    with ExitStack() as stack:
        sources = []
        for file, split in find_files(path).items():
            with _reporting_damage(str(file)):
                members = _members(file, stack) if file.is_file() else None  # a pipe is read only once
            if members is None:
                sources.append(Source(str(file), partial(file.open, "rb", buffering=0), split))
            else:
                sources += _member_sources(file, members, split)
        yield _paired(sources)


def _members(file: Path, stack: ExitStack) -> _Members | None:
    with file.open("rb", buffering=0) as raw:
        stream = _decompressed(raw, head=512)
        head = stream.peek()
        if head.startswith(b"PK\x03\x04"):
            return _zip_members(file, stack)
        if head[257:263] in (b"ustar\0", b"ustar "):
            return _tar_members(file, stream, stack)
    return None


def _zip_members(file: Path, stack: ExitStack) -> _Members | None:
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


def _tar_members(file: Path, stream: io.BufferedReader, stack: ExitStack) -> _Members:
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


def _member_sources(file: Path, members: _Members, split: str | None) -> list[Source]:
    sources = []
    for name in sorted(members, key=_natural_order):
        parts = [part for part in PurePosixPath(name.replace("\\", "/")).parts if part not in ("/", "..")]
        if not any(map(_is_stray, parts)):
            sources.append(Source(str(file.joinpath(*parts)), members[name], split_in(*parts) or split))
    if not sources:
        raise InputError(f"The archive {file} holds no data files.")
    return sources


def _paired(sources: list[Source]) -> list[Source]:
    """Fold each file of summaries into the file of articles that it runs parallel to."""
    by_name = {source.name: source for source in sources}
    for source in sources:
        if side(source.name) == "source" and partner(source.name) in by_name:
            by_name[source.name] = replace(source, target=by_name.pop(partner(source.name)))
    return list(by_name.values())
