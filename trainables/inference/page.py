"""Why a model picked what it did, as a page that runs no script and fetches nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainables.errors import InputError
from trainables.inference.explanation import EXPECTED, flat, route_line, unread_line

if TYPE_CHECKING:
    from trainables.inference.summary import Summary


def page(summary: Summary) -> str:
    """The page of one document."""
    return f"{_parts().head(summary)}{_section(summary, set())}{_parts().foot()}"


def writing_page(summaries: Iterator[Summary], path: Path) -> Iterator[Summary]:
    """Pass summaries on, and write each into the page at `path`, which is not touched until there is one."""
    summary = next(summaries, None)
    if summary is None:
        return
    try:
        file = path.open("w", encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The page cannot be written to {path}: {error.strerror}.") from error
    with file:
        said: set[str] = set()
        file.write(_parts().head(summary))
        try:
            while summary is not None:
                file.write(_section(summary, said))
                file.flush()
                yield summary
                summary = next(summaries, None)
        finally:
            file.write(_parts().foot())


@functools.cache
def _parts() -> Any:
    """The template's macros. Jinja is imported only when a page is wanted."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["flat"] = flat
    names = {"route_line": route_line, "unread_line": unread_line, "EXPECTED": EXPECTED}
    return environment.get_template("page.html.j2", globals=names).module


def _section(summary: Summary, said: set[str]) -> str:
    """What the scores mean is left out if it is among the things `said`."""
    meaning = summary.basis.meaning if summary.scores and summary.basis.meaning not in said else ""
    said.add(meaning)
    return str(_parts().section(summary, meaning, _bars(summary.scores or [])))


def _bars(scores: list[float]) -> list[tuple[int, int]]:
    """Where each bar starts and how long it is, in percent. All run from 0."""
    finite = [score if math.isfinite(score) else 0.0 for score in scores]
    low = min([0.0, *finite])
    span = max([0.0, *finite]) - low or 1.0
    return [(int(100 * (min(score, 0) - low) / span), int(100 * abs(score) / span)) for score in finite]
