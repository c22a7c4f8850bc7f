"""Tables as records: delimited text, Excel workbooks, Parquet and Arrow.

People's tables have titles above the header, blank rows and sheets of notes, so the header is looked for: it
is the row that has the names of an article and a summary.
"""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, repeat
from typing import IO, Any

from trainables.corpus.readers.records import ReadOptions, Record, as_string, known_fields
from trainables.corpus.readers.sources import MAX_RECORD, DecodedText, check_expansion, split_in
from trainables.errors import InputError

_Row = tuple[str, Sequence[str]]  # its place, and its cells
_DELIMITERS = ",;\t|"
_HEADER_ROWS = 30  # how far down a header may lie
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"
ARROW_MAGIC = (_PARQUET, _ARROW_FILE, _ARROW_STREAM)
_BATCH = 256  # rows


def looks_like_table(head: str, options: ReadOptions) -> bool:
    """Whether there is a header, and not just prose with commas."""
    rows = _sample(head, _delimiter(head, options))
    start = _header_row(rows, options)
    header, *below = rows[start : start + 2] or [[]]
    if len(header) < 2 or any(len(cell.split()) > 4 for cell in header):
        return False
    named = known_fields(header, options)
    if len(named) == 1:  # weak evidence: "Story | Jane Doe" is a byline
        return start == 0 and not named[0].startswith(" ") and [len(row) for row in below] == [len(header)]
    return bool(named)


def csv_records(text: DecodedText, options: ReadOptions) -> Iterator[Record]:
    """The rows of delimited text."""
    return _table_records(_csv_rows(text, _delimiter(text.head, options)), options)


def _delimiter(head: str, options: ReadOptions) -> str:
    """The one that gives the best header. `csv.Sniffer` counts characters, and prose misleads it."""

    def quality(delimiter: str) -> tuple[int, int]:
        rows = _sample(head, delimiter)
        header = rows[_header_row(rows, options)] if rows else []
        return len(known_fields(header, options)), len(header)

    return max(_DELIMITERS, key=quality)


def _sample(head: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))
    rows = csv.reader(io.StringIO(head, newline=None), delimiter=delimiter)
    return list(islice((row for row in rows if any(map(str.strip, row))), _HEADER_ROWS))


def _header_row(rows: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """The first row with the most known names; without any, the first that is not a lone title."""

    def quality(number: int) -> tuple[int, bool]:
        return min(len(known_fields(rows[number], options)), 2), sum(map(bool, rows[number])) > 1

    return max(range(len(rows)), key=quality, default=0)


def _csv_rows(text: DecodedText, delimiter: str) -> Iterator[_Row]:
    unquoted = delimiter == "\t" and _has_bare_quotes(text.head)
    reader = csv.reader(
        text,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for row in reader:
            yield f"{text.name}, line {line}", row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{text.name}, line {line}: damaged row ({error}). Check its quotes.") from error


def _has_bare_quotes(head: str) -> bool:
    """Whether cells were joined by tabs with no quoting, so that one may start with a quotation."""
    try:
        list(csv.reader(io.StringIO(head, newline=None), delimiter="\t", strict=True))
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def _table_records(rows: Iterable[_Row], options: ReadOptions, split: str | None = None) -> Iterator[Record]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    top = list(islice(filled, _HEADER_ROWS))
    if not top:
        return
    start = _header_row([cells for _, cells in top], options)
    where, header_cells = top[start]
    header = [cell.strip() for cell in header_cells]
    for name in known_fields(header, options):
        if header.count(name) > 1:
            raise InputError(f"{where}: two columns are called {name!r}. Rename one.")
    for where, cells in chain(top[start + 1 :], filled):
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"{where}: the header has {len(header)} columns but this row has {len(cells)}. "
                "Put quotes around a cell that contains the delimiter."
            )
        if cells not in (header_cells, ["```"]):  # joined files repeat headers; pasted ones end in a fence
            yield Record(where, dict(zip(header, chain(cells, repeat("")), strict=False)), split)


def excel_records(stream: IO[bytes], name: str, options: ReadOptions) -> Iterator[Record]:
    """The rows of every visible sheet that has the columns. A sheet's name may give its split."""
    try:
        with closing(_workbook(stream, name)) as workbook:
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            known = {sheet: _known_columns(sheet, options) for sheet in visible}
            # A sheet of notes may have a cell that says "Summary", but the data has more such names.
            for sheet in [sheet for sheet in visible if known[sheet] == max(known.values())]:
                yield from _table_records(_sheet_rows(sheet, name), options, split_in(sheet.title))
    except InputError:
        raise
    except (KeyError, IndexError, SyntaxError, TypeError, ValueError, RuntimeError) as error:
        # openpyxl has no error of its own: it passes on whatever the broken part caused.
        raise InputError(f"{name} is a damaged workbook: {error}.") from error


def _workbook(stream: IO[bytes], name: str) -> Any:
    import openpyxl

    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is no Excel workbook. Unpack it, or save its text as a .txt file.")
        unpacked = sum(entry.file_size for entry in archive.infolist())
    check_expansion(stream.seek(0, io.SEEK_END), unpacked, name)
    with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
        return openpyxl.load_workbook(stream, read_only=True, data_only=True)


def _known_columns(sheet: Any, options: ReadOptions) -> int:
    top = islice(_sheet_rows(sheet, ""), _HEADER_ROWS)
    return min(max((len(known_fields(cells, options)) for _, cells in top), default=0), 2)


def _sheet_rows(sheet: Any, name: str) -> Iterator[_Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state too small a range
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [unescape(as_string(value) or "").replace("\r\n", "\n") for value in values]
        if any(cells):
            yield f"{name}, sheet {sheet.title!r}, row {number}", cells


def arrow_records(stream: IO[bytes], name: str, head: bytes) -> Iterator[Record]:
    """The rows of a Parquet or Arrow file, the latter as Hugging Face's `save_to_disk` writes it."""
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

    if head.startswith(_PARQUET):
        yield from parquet.ParquetFile(stream).iter_batches(_BATCH, use_threads=False)
    elif head.startswith(_ARROW_FILE):
        reader = ipc.open_file(stream)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from ipc.open_stream(stream)
