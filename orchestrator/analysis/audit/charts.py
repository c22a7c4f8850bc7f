"""Bar charts, drawn for a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.bar import Bar
from rich.table import Table


class Row(NamedTuple):
    label: str
    value: float
    note: str = ""


def bars(rows: Sequence[Row], width: int = 36, longest: float | None = None) -> Table:
    """A line for each row. `longest` is the value that fills `width` columns: by default, the highest."""
    longest = longest or max(row.value for row in rows) or 1
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", min_width=11)
    table.add_column(justify="right", min_width=5)
    for label, value, note in rows:
        table.add_row(label, f"{value:.1f}", Bar(longest, 0, value, width=width, color="cyan"), note)
    return table


def side_by_side(left: Sequence[Row], right: Sequence[Row]) -> Table:
    """Two charts on one scale."""
    longest = max(row.value for row in (*left, *right))
    table = Table.grid()
    table.add_row(bars(left, 18, longest), bars(right, 18, longest))
    return table
