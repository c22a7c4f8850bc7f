"""Excel workbooks: every visible sheet that has an article or summary column."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from trainables.corpus.readers import names
from trainables.corpus.readers.cells import as_string
from trainables.corpus.readers.columns import known_fields
from trainables.corpus.readers.limits import check_expansion
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.tables import HEADER_ROWS, Row, table_records
from trainables.errors import InputError


def excel_records(stream: IO[bytes], name: str, options: ReadOptions) -> Iterator[Record]:
    with _reporting_damage(name), closing(_workbook(stream, name)) as workbook:
        visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        known = {sheet: _known_columns(sheet, options) for sheet in visible}
        # A sheet of notes may have a cell that says "Summary", but the data has more such names.
        for sheet in [sheet for sheet in visible if known[sheet] == max(known.values())]:
            yield from table_records(_rows(sheet, name), options, names.split_in(sheet.title))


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
    top = islice(_rows(sheet, ""), HEADER_ROWS)
    return min(max((len(known_fields(cells, options)) for _, cells in top), default=0), 2)


def _rows(sheet: Any, name: str) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state too small a range
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [unescape(as_string(value) or "").replace("\r\n", "\n") for value in values]
        if any(cells):
            yield f"{name}, sheet {sheet.title!r}, row {number}", cells


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, SyntaxError, TypeError, ValueError, RuntimeError) as error:
        # openpyxl has no error of its own: it passes on whatever the broken part caused.
        raise InputError(f"{name} is a damaged workbook: {error}.") from error
