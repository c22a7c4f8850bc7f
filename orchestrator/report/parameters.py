"""A search's scores against one of its parameters."""

import json
import re

from orchestrator.report.blocks import Panel, shortened
from orchestrator.report.drawing import ACCENT, Plot, plotting
from orchestrator.report.searches import Search
from orchestrator.report.surfaces import SYMBOLS, span
from orchestrator.report.tables import printable
from orchestrator.search.ledger import Trial


def parameter_plot(
    search: Search, number: int, name: str, colour: str, mark: str, metric: str
) -> Panel | None:
    """A range runs along the plot, and options are its rows. None if no scored trial set the parameter."""
    if not (trials := [trial for trial in search.scored if name in trial.sampled]):
        return None
    given, label = search.space[name], SYMBOLS.get(name, name)
    file = f"parameter-{number}-{re.sub(r'[^A-Za-z0-9_]', '-', name)}"
    axes = (label, metric) if given.is_range else (metric, "")
    with plotting(file, f"{search.name}: {label}", *axes, mark, 1.3) as plot:
        if given.is_range:
            _draw(plot, search, [(t, t.sampled[name], t.score) for t in trials], colour)
            span(plot.axes.xaxis, "x", given)
            if given.integers:
                plot.whole_numbers()
            plot.axes.margins(y=0.15)
            plot.axes.locator_params(axis="y", nbins=4)
            plot.left, plot.right = 0.78, 0.3
        else:
            _draw(plot, search, [(t, t.score, given.values.index(t.sampled[name])) for t in trials], colour)
            plot.rows([_option(option) for option in given.values])
            plot.axes.margins(x=0.1)
            plot.axes.locator_params(axis="x", nbins=4)
            plot.right = 0.3
    return plot.panel


def _draw(plot: Plot, search: Search, points: list[tuple[Trial, float, float]], colour: str) -> None:
    styles = {
        "Complete": {"color": colour, "ms": 5},
        "Pruned": {"color": colour, "mfc": "white", "ms": 5},
        "Winner": {"color": ACCENT, "mfc": "none", "ms": 11},
    }
    for label, style in styles.items():
        own = [
            (x, y)
            for trial, x, y in points
            if trial.state == label.lower() or (label == "Winner" and trial is search.winner)
        ]
        if own:
            xs, ys = zip(*own, strict=True)
            plot.line(xs, ys, label, marker="o", ls="", clip_on=False, **style)


def _option(option: object) -> str:
    """A long one is usually a path or a model's name, whose end tells it from the others."""
    text = printable(option if isinstance(option, str) else json.dumps(option))
    return shortened(text[::-1], 30)[::-1]
