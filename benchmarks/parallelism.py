"""What a second core buys: for a search, and for one trial under Ray Train.

With `--repeats 1`, the search is left out.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Bench, Row, median, over

SEARCH = {
    "model": "banditsum",
    "trials": 24,
    # Random and unpruned, so that both ways of running it train the very same trials.
    "search": {"documents": 10_000, "validation_documents": 1000, "sampler": "random", "pruning": False},
    "params": {
        "epochs": 1,
        "regularizer": "kl",
        "beta": {"loguniform": [1e-4, 1]},
        "lr": {"loguniform": [1e-4, 1e-2]},
    },
}
HEAVY = {
    "model": "banditsum",
    "search": {"documents": 1600, "validation_documents": 4},
    "params": {
        "encoder": "bilstm",
        "regularizer": "kl",
        "lr": 1e-4,
        "batch_size": 32,
        "steps": 10,
        "validations": 5,
    },
}


def measure(bench: Bench) -> Iterator[Row]:
    yield _two_workers(bench)
    if bench.repeats > 1:
        yield _two_cores(bench)


def _two_cores(bench: Bench) -> Row:
    alone, together = [], []
    for _ in range(bench.repeats):
        (one, trained), (two, again) = (
            bench.study({"systems": {"s": SEARCH}}, *f) for f in (["--in-process"], [])
        )
        if trained["kept"] != again["kept"]:
            raise AssertionError("The two searches chose differently, so they did not do the same work.")
        alone.append(one.seconds)
        together.append(two.seconds)
    detail = f"{median(together):.0f} s against {median(alone):.0f} s, from the command's start to its end"
    return Row("a search of 24 trials, against one process", over(alone, together), 1.6, detail)


def _two_workers(bench: Bench) -> Row:
    single, double = (_round_seconds(bench, workers) for workers in (1, 2))
    detail = (
        f"{64 / median(double):.1f} documents a second against {64 / median(single):.1f}; a repeat is a round"
    )
    return Row("two Ray Train workers, against one", over(single, double), 1.6, detail)


def _round_seconds(bench: Bench, workers: int) -> list[float]:
    """Training time of each round but the first, which holds the start-up."""
    study: dict[str, Any] = {"resources": {"workers": workers}, "systems": {"s": HEAVY}}
    return [figures["train_seconds"] for figures in bench.study(study)[1]["trials"][0]["history"][1:]]
