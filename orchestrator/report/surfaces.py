"""A search's trials as plots: in their order, and over two parameters."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from orchestrator.report.blocks import Panel
from orchestrator.report.drawing import ACCENT, FAINT, INK, plotting
from orchestrator.report.searches import Search
from search_spaces.distributions import Distribution

SYMBOLS = {"beta": "β", "threshold": "T"}


def history(search: Search, number: int, colour: str, mark: str, metric: str = "Mean ROUGE") -> Panel:
    with plotting(f"search-{number}", search.name, "Trial", metric, mark, 1.3) as plot:
        best = np.maximum.accumulate([trial.score for trial in search.scored])
        plot.line([t.number for t in search.scored], best, color=FAINT, drawstyle="steps-post", linewidth=1)
        for state, fill in (("complete", colour), ("pruned", "white")):
            if trials := [trial for trial in search.trials if trial.state == state]:
                x, y = [trial.number for trial in trials], [trial.score for trial in trials]
                plot.line(x, y, state.capitalize(), color=colour, mfc=fill, marker="o", ms=5, ls="")
        if failed := [trial.number for trial in search.trials if trial.state == "failed"]:
            along = plot.axes.get_xaxis_transform()
            plot.line(failed, [0.05] * len(failed), "Failed", color=INK, marker="x", ls="", transform=along)
        plot.axes.set_xlim(-0.5, len(search.trials) - 0.5)
        plot.axes.margins(y=0.12)
        plot.axes.locator_params(axis="y", nbins=4)
        plot.left = 0.78
        plot.whole_numbers()
    return plot.panel


def surface(
    search: Search, number: int, x: str, y: str, mark: str, metric: str = "Mean ROUGE"
) -> Panel | None:
    """Only the trials are drawn: a few of them say nothing of what lies between."""
    trials = sorted((t for t in search.scored if x in t.params and y in t.params), key=lambda t: t.score)
    if len({(trial.params[x], trial.params[y]) for trial in trials}) < 2:
        return None
    labels = [SYMBOLS.get(name, name) for name in (x, y)]
    with plotting(
        f"surface-{x}-{number}", f"{search.name}: {' × '.join(labels)}", labels[0], labels[1], mark
    ) as plot:
        xs, ys = ([trial.params[name] for trial in trials] for name in (x, y))
        edges = [INK if trial.state == "complete" else "white" for trial in trials]
        dots = plot.axes.scatter(
            xs, ys, 60, [t.score for t in trials], edgecolors=edges, clip_on=False, zorder=3
        )
        if search.winner in trials:
            at = [search.winner.params[x]], [search.winner.params[y]]
            plot.line(*at, "Winner", color=ACCENT, mfc="none", marker="o", ms=13, ls="", clip_on=False)
        span(plot.axes.xaxis, "x", search.space.get(x))
        span(plot.axes.yaxis, "y", search.space.get(y))
        bar = plot.axes.figure.colorbar(dots, plot.axes.inset_axes((1.05, 0, 0.04, 1)), label=metric)
        assert bar.solids is not None
        bar.solids.set(rasterized=False, edgecolor="face")
        plot.left, plot.right = 0.78, 0.98
    return plot.panel


def span(axis: Axis, letter: str, given: Distribution | None) -> None:
    """The whole of a range, so that a winner near its end is seen to be."""
    if given is None or not given.is_range:
        return
    low, high = given.values
    axis.axes.set(**{f"{letter}scale": "log" if given.loguniform else "linear", f"{letter}lim": (low, high)})
    if given.loguniform:
        axis.set_major_locator(LogLocator(subs=(1,) if high / low > 50 else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
