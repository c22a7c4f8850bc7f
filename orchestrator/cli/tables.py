"""Tables for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table


def new_table(title: str, first: str, *others: str) -> Table:
    table = Table(
        first, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def console_for(table: Table | None = None) -> Console:
    """Wide enough for the table: a line that wraps is better than a figure that is cut."""
    console = Console(markup=False, highlight=False, emoji=False)
    if table:
        console.width = max(
            console.width, console.measure(table, options=console.options.update_width(500)).maximum
        )
    return console


def number(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def spread(value: float, high: float | None) -> str:
    """Half of an interval around `value`, to follow it."""
    return "" if high is None else f" ± {high - value:.2f}"


def rouge_figures(scores: dict[str, float]) -> list[float]:
    """ROUGE-1, -2 and -Lsum: as recall under that objective, and else as F1."""
    return [scores.get(f"{name}_recall", scores[name]) for name in ("rouge1", "rouge2", "rougeLsum")]
