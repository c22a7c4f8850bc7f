"""Rows under a header, and delimited text as such rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat

from trainables.corpus.readers.columns import known_fields
from trainables.corpus.readers.limits import MAX_RECORD
from trainables.corpus.readers.records import ReadOptions, Record
from trainables.corpus.readers.streams import Text
from trainables.errors import InputError

Row = tuple[str, Sequence[str]]  # its place, and its cells
_DELIMITERS = ",;\t|"
HEADER_ROWS = 30  # how far down a header may lie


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


def csv_records(text: Text, options: ReadOptions) -> Iterator[Record]:
    return table_records(_csv_rows(text, _delimiter(text.head, options)), options)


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
    return list(islice((row for row in rows if any(map(str.strip, row))), HEADER_ROWS))


def _header_row(rows: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """The first row with the most known names; without any, the first that is not a lone title."""

    def quality(number: int) -> tuple[int, bool]:
        return min(len(known_fields(rows[number], options)), 2), sum(map(bool, rows[number])) > 1

    return max(range(len(rows)), key=quality, default=0)


def _csv_rows(text: Text, delimiter: str) -> Iterator[Row]:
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


def table_records(rows: Iterable[Row], options: ReadOptions, split: str | None = None) -> Iterator[Record]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    top = list(islice(filled, HEADER_ROWS))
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
