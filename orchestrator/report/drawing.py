"""One plot as SVG. Its margins are worked out here, since matplotlib's layout engines draw it twice."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from orchestrator.report.blocks import Subplot, SystemName, printable, shortened

INK, FAINT, ACCENT = "#22262b", "#777777", "#d55e00"
_STYLE = {
    "svg.fonttype": "none", "text.parse_math": False, "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": FAINT, "axes.linewidth": 0.6,
    "axes.grid": True, "axes.axisbelow": True, "axes.formatter.useoffset": False, "grid.color": "#e9ebee",
    "text.color": INK, "axes.labelcolor": INK, "xtick.color": FAINT, "ytick.color": FAINT,
    "xtick.labelcolor": INK, "ytick.labelcolor": INK, "lines.linewidth": 1.5, "lines.markersize": 3.5,
    "legend.frameon": False, "legend.fontsize": 8.5,
}  # fmt: skip
_WIDTH, _TOP, _BOTTOM, _LINE, _LETTER = 4.6, 0.34, 0.5, 0.19, 0.068  # inches
_LONGEST_LABEL = 32


class Plot:
    """Matplotlib's axes, with the report's legend and margins. `plotting` makes one."""

    axes: Axes
    subplot: Subplot  # once it has been drawn

    def __init__(self, height: float) -> None:
        self.axes = Figure().add_axes((0, 0, 1, 1))
        self.height, self.left, self.right = height, 0.66, 0.16
        self._legend: dict[str, Line2D] = {}

    def line(self, x: Any, y: Any, label: str = "", **style: Any) -> None:
        (line,) = self.axes.plot(x, y, **style)
        if label:
            self._legend[label] = line

    def curve(self, system: SystemName, x: Any, y: Any, **style: Any) -> None:
        self.line(x, y, system.title, **{"color": system.colour, "linestyle": system.dashes} | style)

    def level(self, system: SystemName, y: float) -> None:
        """Draw a system's score as a horizontal line."""
        self._legend[system.title] = self.axes.axhline(y, color=system.colour, linestyle="--", linewidth=1)

    def whole_numbers(self) -> None:
        """Put the ticks of the x axis on whole numbers."""
        self.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    def rows(self, labels: Sequence[str]) -> None:
        """Name the rows 0, 1, …, from the top down."""
        labels = [_label(label) for label in labels]
        self.axes.set_yticks(range(len(labels)), labels)
        self.axes.set_ylim(len(labels) - 0.4, -0.6)
        self.left, self.height = 0.3 + _LETTER * max(map(len, labels)), 0.23 * len(labels) + 0.2

    def svg(self, title: str, mark: str) -> str:
        figure, labels = self.axes.figure, [*map(_label, self._legend)]
        assert isinstance(figure, Figure)
        columns = max(1, int((_WIDTH - 0.2) / (0.6 + 0.062 * max(map(len, labels), default=0))))
        bottom = _BOTTOM
        if labels:
            bottom += _LINE * math.ceil(len(labels) / columns) + 0.1
        if mark:
            bottom += 0.14
        height = _TOP + self.height + bottom
        figure.set_size_inches(_WIDTH, height)
        width = _WIDTH - self.left - self.right
        self.axes.set_position((self.left / _WIDTH, bottom / height, width / _WIDTH, self.height / height))
        figure.text(0.01, 1 - 0.06 / height, shortened(printable(title), 64), va="top", weight="bold")
        if labels:
            anchor = (0.5, (bottom - _BOTTOM + 0.04) / height)
            handles = [*self._legend.values()]
            figure.legend(handles, labels, loc="upper center", bbox_to_anchor=anchor, ncols=columns)
        if mark:
            figure.text(0.99, 0.04 / height, mark.capitalize(), ha="right", color="#9a4a00", size=8)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        # Groups are numbered from 1 in every plot, and a page must not repeat an id.
        return re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])


@contextmanager
def plotting(name: str, title: str, x: str, y: str, mark: str, height: float = 2.2) -> Iterator[Plot]:
    """A plot to draw on, whose `subplot` is set when the block ends.

    The user's matplotlibrc has no effect on it. Text stays text, so the reader's fonts draw any script.

    Args:
        name: Of its file.
        title: Shown above it.
        x: The label of the x axis.
        y: The label of the y axis.
        mark: A note in its corner, such as "synthetic data". It may be empty.
        height: Of the axes, in inches.
    """
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        plot = Plot(height)
        plot.axes.set(xlabel=x, ylabel=y)
        yield plot
        plot.subplot = Subplot(name, title, plot.svg(title, mark))


def _label(text: str) -> str:
    return shortened(printable(text), _LONGEST_LABEL)
