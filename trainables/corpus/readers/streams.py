"""Open a source as bytes, decompressed, and as text."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from trainables.corpus.decoding import find_encoding, undecodable
from trainables.corpus.readers.limits import MAX_RECORD, check_record_size
from trainables.errors import InputError

_HEAD = 1 << 20  # bytes from which a file's encoding and format are told
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def decompressed(raw: Any, head: int = _HEAD) -> io.BufferedReader:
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


class Text:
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
