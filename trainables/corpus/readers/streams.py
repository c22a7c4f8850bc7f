"""Open a source as bytes, decompressed, and as text."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from trainables.corpus.readers.limits import MAX_RECORD, check_record_size
from trainables.errors import InputError

_HEAD = 1 << 20  # bytes from which a file's encoding and format are told
_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = ("ascii", *_UNICODE, "cp1252", "cp1251", "gb18030")


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def decompressed(raw: Any, head: int = _HEAD) -> io.BufferedReader:
    """The stream's content, buffered so that `peek` shows up to `head` bytes of it."""
    stream = io.BufferedReader(raw, head)
    for magic, decompress in _DECOMPRESSORS.items():
        if stream.peek().startswith(magic):
            return io.BufferedReader(decompress(stream), head)
    return stream


class Text:
    """A stream's characters, with `head` to look at before any of them is consumed."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        import chardet

        head = stream.peek()
        found = chardet.detect(head, max_bytes=_HEAD, include_encodings=_ENCODINGS, compat_names=False)
        if found["encoding"] is None:
            raise InputError(
                f"{name} is neither text nor a known binary format; it starts with {head[:12]!r}."
            )
        self.name = name
        self.encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]  # accents may follow
        start = head.decode(self.encoding, errors="ignore").replace("\r\n", "\n")
        self.head = start.replace("\r", "\n")
        # A lone carriage return ends lines only if it ends the first; scraped articles hold stray ones.
        newline = None if "\r" in start.partition("\n")[0] else "\n"
        self._stream = io.TextIOWrapper(stream, self.encoding, newline=newline)
        self._line = 1

    def readline(self, size: int) -> str:
        try:
            line = self._stream.readline(size)
        except UnicodeError as error:
            raise self._undecodable(error) from error
        self._line += line.endswith("\n")
        # Joining files that each have a byte-order mark leaves marks at the starts of lines.
        return (line[:-2] + "\n" if line.endswith("\r\n") else line).removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        while line := self.readline(MAX_RECORD + 1):
            check_record_size(len(line), f"{self.name}, line {self._line - line.endswith(chr(10))}")
            yield line

    def read(self) -> str:
        whole = io.StringIO()
        for line in self:
            whole.write(line)
            check_record_size(whole.tell(), self.name)
        return whole.getvalue()

    def _undecodable(self, error: UnicodeError) -> InputError:
        ahead = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        return InputError(
            f"{self.name}, line {self._line + ahead}: the file starts as {self.encoding} "
            "but this line is not. Save it as UTF-8."
        )
