"""A table as text: its cells as they are shown, as CSV and as LaTeX."""

import csv
import io
import itertools
import re
from collections.abc import Sequence

from orchestrator.report.blocks import Cell, Column, System, Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after a row's end, these would be its options
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}",
        "−": "$-$", "–": "--", "’": "'", "×": r"$\times$", "β": r"$\beta$", "≥": r"$\geq$", "…": r"\dots{}",
        "±": r"$\pm$", "“": "``", "”": "''",
    }
)  # fmt: skip


def printable(text: str) -> str:
    """On one line, without the characters that XML and TeX refuse."""
    return _CONTROL.sub(" ", text)


def shown(cell: Cell, column: Column) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, System):
        return cell.title
    return printable(cell) if isinstance(cell, str) else signed(cell, column.format or "g")


def signed(number: float, form: str) -> str:
    return format(number, form).replace("-", "−")


def groups(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """The upper row of headings, each with its width. Empty where there is none."""
    runs = [(group, len(list(run))) for group, run in itertools.groupby(c.group for c in columns)]
    return runs if any(group for group, _ in runs) else []


def to_csv(table: Table, mark: str) -> str:
    """Numbers are unrounded, and systems have the names that `results.json` gives them."""
    header = [f"{column.group}: {column.name}" if column.group else column.name for column in table.columns]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    rows: list[Sequence[Cell]] = [header, *table.rows]
    if mark:
        rows = [[*header, "Note"], *([*row, mark] for row in table.rows)]
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def to_latex(table: Table, mark: str) -> str:
    title = f"{table.title} ({mark})" if mark else table.title
    caption = f"{title}. {table.caption}"
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\label{{tab:{table.name}}}",
        rf"\begin{{tabular}}{{{''.join('r' if column.format else 'l' for column in table.columns)}}}",
        r"\toprule",
        *_group_lines(table.columns),
        _row([column.name for column in table.columns]),
        r"\midrule",
        *(_row([*map(shown, row, table.columns)]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _inert(cell: Cell) -> str | float | None:
    """A spreadsheet would run text that starts like a formula."""
    value = cell.name if isinstance(cell, System) else cell
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _group_lines(columns: Sequence[Column]) -> list[str]:
    headings, rules, start = [], [], 1
    for group, width in groups(columns):
        headings.append(rf"\multicolumn{{{width}}}{{c}}{{{_escaped(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
        start += width
    return [" & ".join(headings) + r" \\", "".join(rules)] if headings else []
