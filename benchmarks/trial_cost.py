"""What one more trial costs, tracking included. Every contender runs the same one-step training job.

With `--repeats 1`, the search of 1,000 trials is left out.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import leadsum
from benchmarks.harness import Bench, Row, command, median, over

PARAMS = {"steps": 1, "batch_size": 4}
WARM = 10  # trials that pay for starting up


def measure(bench: Bench) -> Iterator[Row]:
    corpus = leadsum.prepare(bench.data, bench.folder(), limit=4).folder
    ours, stock = [], {mode: list[float]() for mode in ("default", "reuse", "optuna")}
    for _ in range(bench.repeats):
        ends, closing = _ends(bench, corpus, 110)
        ours.append(_each([*ends[:-1], ends[-1] + closing], WARM))  # so that no backlog of tracking hides
        for mode, trials, warm in (("default", 6, 2), ("reuse", 110, WARM), ("optuna", 110, WARM)):
            usage = command("-m", "benchmarks.stock_tune", mode, trials, corpus, bench.folder())
            stock[mode].append(_each(json.loads(usage.output.splitlines()[-1]), warm))
    shown = {name: f"{1000 * median(seconds):,.0f} ms" for name, seconds in (stock | {"ours": ours}).items()}
    for mode, name, target in (("default", "stock Tune", 0.1), ("reuse", "stock Tune with actor reuse", 1)):
        detail = f"{shown['ours']} against {shown[mode]}; plain Optuna {shown['optuna']}"
        yield Row(f"one more trial, over {name}", over(ours, stock[mode]), target, detail, at_most=True)
    if bench.repeats > 1:
        yield _long_search(bench, corpus)


def _long_search(bench: Bench, corpus: Path) -> Row:
    ends, closing = _ends(bench, corpus, 1000)
    early, late = np.diff(ends)[WARM : WARM + 50].mean(), np.diff(ends)[-50:].mean()
    detail = f"{1000 * late:.0f} ms against {1000 * early:.0f} ms, means of 50; closing takes {closing:.0f} s"
    return Row("the last of 1,000 trials, over the tenth", [float(late / early)], 2, detail, at_most=True)


def _ends(bench: Bench, corpus: Path, trials: int) -> tuple[list[float], float]:
    """When each trial ended, and how long after the last of them MLflow was last written to."""
    from mlflow import MlflowClient

    system = {"model": "banditsum", "trials": trials, "params": PARAMS | {"lr": {"loguniform": [1e-4, 1e-2]}}}
    _, result = bench.study({"systems": {"s": system}}, data=corpus)
    ends = sorted(trial["ended"] for trial in result["trials"])
    database = max(bench.scratch.glob("*/out/mlflow.db"), key=lambda path: path.stat().st_mtime)
    tracked, client = database.stat().st_mtime, MlflowClient(f"sqlite:///{database}")
    runs = client.search_runs([client.get_experiment_by_name("bench").experiment_id], max_results=2000)
    if len(runs) != trials + 3:  # the study, and its two stages
        raise AssertionError(f"MLflow has {len(runs)} runs for {trials} trials.")
    return ends, max(tracked - ends[-1], 0)


def _each(ends: list[float], warm: int) -> float:
    return (ends[-1] - ends[warm - 1]) / (len(ends) - warm)
