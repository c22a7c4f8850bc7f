"""python -m benchmarks.score_by_time FIGURE.svg FOLDER…: draw what a run of `auto` had reached at each time.

Each folder gets a panel, and should hold one unbroken run. A dot is a trial, at the minute that it ended.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchestrator.report.context import PALETTE
from orchestrator.search.ledger import Trial
from orchestrator.study.decisions import MAIN, PRETRAINED, QUICK

_SYSTEMS = {QUICK: "The quick first model", MAIN: "The light model", PRETRAINED: "With a fine-tuned encoder"}


class Point(NamedTuple):
    minutes: float  # since the corpus began to be prepared
    score: float  # on validation
    system: str


def read_points(folder: Path) -> list[Point]:
    """The trials that have a model, in order of time."""

    def manifests(stage: str) -> list[dict]:
        return [json.loads(path.read_bytes()) for path in folder.glob(f"stages/{stage}/*/manifest.json")]

    began = min(manifest["started"] for manifest in manifests("prepare"))
    return sorted(
        Point((trial.ended - began) / 60, trial.score, system)
        for system in _SYSTEMS
        for manifest in manifests(f"search/{system}")
        for trial in (Trial(**fields) for fields in manifest["result"]["trials"])
        if trial.has_model and trial.ended
    )


def draw_run(axes: Axes, folder: Path) -> None:
    points, study = read_points(folder), json.loads((folder / "study.json").read_bytes())["study"]
    minutes, scores, _ = zip(*points, strict=True)
    axes.step(minutes, np.maximum.accumulate(scores), where="post", color="#555555", label="The best so far")
    for (system, label), colour, marker in zip(_SYSTEMS.items(), PALETTE, "^os", strict=False):
        own = [point for point in points if point.system == system]
        at, scored = [point.minutes for point in own], [point.score for point in own]
        axes.scatter(at, scored, color=colour, marker=marker, label=label, zorder=3)
    axes.set(
        xlabel="Minutes into the run", title=f"{Path(study['data']['path']).name}, --time {study['time']}"
    )
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)


def draw(folders: list[Path]) -> Figure:
    figure = Figure(figsize=(3.6 * len(folders), 3.3), layout="constrained")
    panels = figure.subplots(1, len(folders), squeeze=False)[0]
    for axes, folder in zip(panels, folders, strict=True):
        draw_run(axes, folder)
    panels[0].set_ylabel("Mean ROUGE on validation")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    with mpl.rc_context({"svg.fonttype": "none"}):
        draw([*map(Path, sys.argv[2:])]).savefig(sys.argv[1])
