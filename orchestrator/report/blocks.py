"""JOINED: What a section is made of. Every string is plain text: each format escapes it in its own way.

A table as text: its cells as they are shown, as CSV and as LaTeX.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple


@dataclass(frozen=True)
class SystemName:
    name: str  # as in the study and its folder
    title: str  # as in the papers
    colour: str
    dashes: str = "-"


Cell = SystemName | str | float | None
SCORE, GAIN, SHARE, COUNT, SETTING, P_VALUE = ".2f", "+z.2f", ".1f", ",d", ".3g", ".4f"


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
    folded: bool = False
    shareable: "Block | None" = None  # what stands for one that holds text of the corpus

    def extended(self, columns: Sequence[TableColumn], cells: Sequence[Sequence[Cell]], note: str) -> "Table":
        """With further columns on the right, each row's cells in them, and a sentence on them."""
        return replace(
            self,
            columns=[*self.columns, *columns],
            rows=[[*row, *more] for row, more in zip(self.rows, cells, strict=True)],
            caption=f"{self.caption} {note}",
        )


class Subplot(NamedTuple):
    name: str  # of its file
    description: str
    svg: str


@dataclass(frozen=True, kw_only=True)
class Figure:
    kind: ClassVar[str] = "figure"

    title: str
    source: str = ""
    caption: str
    panels: Sequence[Subplot]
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
    scores: Sequence[tuple[SystemName, float]]


Block = Table | Figure | Text | Article


def withheld(what: str) -> Text:
    return Text(
        f"This copy holds no text of the corpus, so it leaves out {what}. The whole report is report.html at "
        "the top of the study’s folder."
    )


def shareable(blocks: Iterable[Block]) -> list[Block]:
    """The blocks with no text of the corpus: no article, id or value of a field, and no error's message."""
    return [block.shareable or block for block in blocks if not isinstance(block, Article)]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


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


def shown(cell: Cell, column: TableColumn) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, SystemName):
        return cell.title
    return printable(cell) if isinstance(cell, str) else signed(cell, column.format or "g")


def signed(number: float, form: str) -> str:
    return format(number, form).replace("-", "−")


def groups(columns: Sequence[TableColumn]) -> list[tuple[str, int]]:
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
