"""The blocks that a section of the report is made of, and a table as text, CSV and LaTeX.

Every string in a block is plain text, which each format escapes in its own way. A block that holds text of
the corpus, such as an article's id or an error's message, has a `shareable` block that stands for it in the
copy that MLflow gets.
"""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

ROUGE, GAIN, SHARE, COUNT, SETTING, P_VALUE = ".2f", "+z.2f", ".1f", ",d", ".3g", ".4f"  # formats of numbers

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


@dataclass(frozen=True)
class SystemName:
    """How a system is shown, in every table and figure alike."""

    name: str  # as in the study and its folder
    title: str  # as in the papers
    colour: str
    dashes: str = "-"


Cell = SystemName | str | float | None


class TableColumn(NamedTuple):
    name: str
    format: str | None = None  # of its numbers; None for a column of text
    group: str = ""  # a heading over it and its neighbours


@dataclass(frozen=True, kw_only=True)
class Table:
    kind: ClassVar[str] = "table"

    name: str  # of its files
    title: str
    source: str = ""  # its counterpart in the papers
    caption: str
    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[Cell]]
    strong: SystemName | None = None  # whose row stands out
    folded: bool = False  # whether the page shows it closed
    shareable: "Block | None" = None

    def extended(self, columns: Sequence[TableColumn], cells: Sequence[Sequence[Cell]], note: str) -> "Table":
        """With further columns on the right, each row's cells in them, and a sentence on them."""
        return replace(
            self,
            columns=[*self.columns, *columns],
            rows=[[*row, *more] for row, more in zip(self.rows, cells, strict=True)],
            caption=f"{self.caption} {note}",
        )


class Subplot(NamedTuple):
    """One plot of a figure, which is also a file of its own."""

    name: str  # of its file
    description: str
    svg: str


@dataclass(frozen=True, kw_only=True)
class Figure:
    kind: ClassVar[str] = "figure"

    title: str
    source: str = ""
    caption: str
    subplots: Sequence[Subplot]
    shareable: "Block | None" = None


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"

    text: str
    warning: bool = False
    shareable: "Block | None" = None


class Sentence(NamedTuple):
    number: int  # from 1
    text: str
    picked_by: Sequence[SystemName]


@dataclass(frozen=True, kw_only=True)
class Article:
    kind: ClassVar[str] = "article"

    title: str
    id: str
    reference: Sequence[str]
    length: int
    sentences: Sequence[Sentence]
    scores: Sequence[tuple[SystemName, str]]


Block = Table | Figure | Text | Article


def withheld(what: str) -> Text:
    """What the shareable copy says in place of `what`."""
    return Text(
        f"This copy holds no text of the corpus, so it leaves out {what}. The whole report is report.html at "
        "the top of the study’s folder."
    )


def shortened(text: str, length: int) -> str:
    """The `text`, cut to `length` characters with an ellipsis."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def printable(text: str) -> str:
    """On one line, without the characters that XML and TeX refuse."""
    return _CONTROL.sub(" ", text)


def cell_text(cell: Cell, column: TableColumn) -> str:
    """A `cell` as people read it, in the format of its `column`."""
    if cell is None:
        return "–"
    if isinstance(cell, SystemName):
        return cell.title
    return printable(cell) if isinstance(cell, str) else signed(cell, column.format or "g")


def signed(number: float, form: str) -> str:
    """A `number` in the format `form`, with a true minus sign."""
    return format(number, form).replace("-", "−")


def groups(columns: Sequence[TableColumn]) -> list[tuple[str, int]]:
    """The upper row of headings, each with its width. Empty where there is none."""
    runs = [(group, len(list(run))) for group, run in itertools.groupby(c.group for c in columns)]
    return runs if any(group for group, _ in runs) else []


def to_csv(table: Table, mark: str) -> str:
    """Numbers are unrounded, and systems have the names that `results.json` gives them.

    Args:
        table: What to write.
        mark: A note for every row, such as "synthetic data". It may be empty.
    """
    header = [f"{column.group}: {column.name}" if column.group else column.name for column in table.columns]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    rows: list[Sequence[Cell]] = [header, *table.rows]
    if mark:
        rows = [[*header, "Note"], *([*row, mark] for row in table.rows)]
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def to_latex(table: Table, mark: str) -> str:
    """A booktabs table, from the same arguments as `to_csv`."""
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
        *(_row([*map(cell_text, row, table.columns)]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _inert(cell: Cell) -> str | float | None:
    """A spreadsheet would run text that starts like a formula."""
    value = cell.name if isinstance(cell, SystemName) else cell
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _group_lines(columns: Sequence[TableColumn]) -> list[str]:
    headings, rules, start = [], [], 1
    for group, width in groups(columns):
        headings.append(rf"\multicolumn{{{width}}}{{c}}{{{_escaped(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
        start += width
    return [" & ".join(headings) + r" \\", "".join(rules)] if headings else []
