"""Parquet and Arrow files, the latter as Hugging Face's `save_to_disk` writes them."""

from collections.abc import Iterator
from typing import IO, Any

from trainables.corpus.readers.records import Record
from trainables.errors import InputError

PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"
_BATCH = 256


def arrow_records(stream: IO[bytes], name: str, head: bytes) -> Iterator[Record]:
    import pyarrow

    number = 0
    try:
        for batch in _batches(stream, head):
            batch.validate(full=True)  # offsets in a damaged file would be followed out of bounds
            for start in range(0, len(batch), _BATCH):
                for values in batch.slice(start, _BATCH).to_pylist():
                    number += 1
                    yield Record(f"{name}, row {number}", values)
    except (pyarrow.ArrowException, ValueError, OverflowError, MemoryError) as error:  # a wrong length
        raise InputError(f"{name} is damaged after row {number}: {error}") from error


def _batches(stream: IO[bytes], head: bytes) -> Iterator[Any]:
    from pyarrow import ipc, parquet

    if head.startswith(PARQUET):
        yield from parquet.ParquetFile(stream).iter_batches(_BATCH, use_threads=False)
    elif head.startswith(ARROW_FILE):
        reader = ipc.open_file(stream)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from ipc.open_stream(stream)
