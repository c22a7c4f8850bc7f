"""What a section is made of. Every string is plain text: each format escapes it in its own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple


@dataclass(frozen=True)
class System:
    name: str  # as in the study and its folder
    title: str  # as in the papers
    colour: str
    dashes: str = "-"


Cell = System | str | float | None
SCORE, GAIN, SHARE, COUNT, SETTING, P_VALUE = ".2f", "+z.2f", ".1f", ",d", ".3g", ".4f"


class Column(NamedTuple):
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
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    strong: System | None = None  # whose row stands out
    folded: bool = False
    shareable: "Block | None" = None  # what stands for one that holds text of the corpus

    def extended(self, columns: Sequence[Column], cells: Sequence[Sequence[Cell]], note: str) -> "Table":
        """With further columns on the right, each row's cells in them, and a sentence on them."""
        return replace(
            self,
            columns=[*self.columns, *columns],
            rows=[[*row, *more] for row, more in zip(self.rows, cells, strict=True)],
            caption=f"{self.caption} {note}",
        )


class Panel(NamedTuple):
    name: str  # of its file
    description: str
    svg: str


@dataclass(frozen=True, kw_only=True)
class Figure:
    kind: ClassVar[str] = "figure"

    title: str
    source: str = ""
    caption: str
    panels: Sequence[Panel]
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
    picked_by: Sequence[System]


@dataclass(frozen=True, kw_only=True)
class Article:
    kind: ClassVar[str] = "article"

    title: str
    id: str
    reference: Sequence[str]
    length: int
    sentences: Sequence[Sentence]
    scores: Sequence[tuple[System, float]]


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
