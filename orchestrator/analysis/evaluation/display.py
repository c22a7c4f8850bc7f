"""Scores, drawn for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.table import Column, Table
from rich.text import Text

_COLUMNS = {
    "rouge1": ("ROUGE-1", ".2f"),
    "rouge2": ("ROUGE-2", ".2f"),
    "rougeLsum": ("ROUGE-Lsum", ".2f"),
    "mean": ("Mean", ".2f"),
    "words": ("Words", ".1f"),
    "lead_overlap": ("In lead %", ".1f"),
}


def scores_table(rows: Mapping[str, Mapping[str, object]]) -> Table:
    """A row for each scores object, under its name."""
    shown = {key: column for key, column in _COLUMNS.items() if any(key in row for row in rows.values())}
    table = plain_table("", *(title for title, _ in shown.values()))
    for name, row in rows.items():
        table.add_row(
            Text(name), *(format(row[k], form) if k in row else "" for k, (_, form) in shown.items())
        )
    return table


def plain_table(label: str, *figures: str) -> Table:
    columns = [Column(label, overflow="fold"), *(Column(title, justify="right") for title in figures)]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
