"""Limits that lie far above real documents, so that a broken file is refused before it fills memory."""

from trainables.errors import InputError

MAX_RECORD = 20_000_000  # characters; War and Peace has 3.2 million
MAX_JSON_DEPTH = 500
MAX_EXPANSION = 200  # prose packs about 3 to 1
_SMALL_ARCHIVE = 100_000_000  # bytes that any archive may unpack to


def check_record_size(size: int, where: str) -> None:
    if size > MAX_RECORD:
        raise InputError(f"{where}: a record may hold at most {MAX_RECORD:,} characters; this one has more.")


def check_expansion(packed: int, unpacked: int, where: str) -> None:
    if unpacked > max(_SMALL_ARCHIVE, MAX_EXPANSION * packed):
        raise InputError(
            f"{where}: an archive may unpack to at most {MAX_EXPANSION} times its size; "
            f"these {packed:,} bytes give {unpacked:,} or more."
        )
