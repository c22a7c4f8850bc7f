"""python -m benchmarks.score_by_time FIGURE.svg FOLDER…: draw what `auto` reached in each time.

Give a folder for each time, each from a run of its own. Studies of one corpus share a panel.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

from orchestrator.report.context import PALETTE
from search_spaces.schema import parse_duration

_LINES = {"recommended": "The recommended model", "coverage": "The light model"}


class Point(NamedTuple):
    minutes: float
    scores: dict[str, float]  # on validation, by system
    interval: tuple[float, float]  # of the light model


def read_points(folders: list[Path]) -> dict[str, list[Point]]:
    """By the corpus's name, in order of time."""
    points = defaultdict(list)
    for folder in folders:
        study = json.loads((folder / "study.json").read_bytes())["study"]
        results = json.loads((folder / "results.json").read_bytes())
        scores = {name: entry["validation"]["mean"] for name, entry in results["systems"].items()}
        scores["recommended"] = scores[results["recommended"]]
        low, high = results["intervals"]["validation"]["coverage"]
        point = Point(parse_duration(study["time"]) / 60, scores, (low, high))
        points[Path(study["data"]["path"]).name].append(point)
    return {corpus: sorted(own, key=lambda point: point.minutes) for corpus, own in points.items()}


def draw(points: dict[str, list[Point]]) -> Figure:
    figure = Figure(figsize=(4.2 * len(points), 3.2), layout="constrained")
    for axes, (corpus, own) in zip(
        figure.subplots(1, len(points), squeeze=False)[0], points.items(), strict=True
    ):
        minutes = [point.minutes for point in own]
        for (system, label), colour, marker in zip(_LINES.items(), PALETTE, "os", strict=False):
            axes.plot(
                minutes, [point.scores[system] for point in own], color=colour, marker=marker, label=label
            )
        lows, highs = zip(*(point.interval for point in own), strict=True)
        axes.fill_between(minutes, lows, highs, color=PALETTE[1], alpha=0.1, lw=0, label="Its 95% interval")
        axes.set(xscale="log", xlabel="--time, in minutes", ylabel="Mean ROUGE on validation")
        axes.set_title(f"{corpus} (the best lead: {own[0].scores['lead_k']:.1f})")
        axes.set_xticks(minutes, [f"{value:g}" for value in minutes])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    with mpl.rc_context({"svg.fonttype": "none"}):
        draw(read_points([*map(Path, sys.argv[2:])])).savefig(sys.argv[1])
