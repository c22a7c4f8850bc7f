"""A β × lr search for BanditSum+KL: TPE with ASHA on a quarter of the steps of a full grid.

A method's result is its winner's score on validation documents that no search saw, since the best of 25
scores flatters a grid more than the best of 8 flatters a search.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.harness import Bench, Row
from orchestrator.search.ledger import Trial
from orchestrator.search.searcher import OptunaSearcher
from search_spaces.distributions import Distribution
from search_spaces.schema import Search
from search_spaces.spaces import Space
from trainables.context import Context
from trainables.length import Length
from trainables.saved import load_trainable
from trainables.summarizers.banditsum import BanditSum
from trainables.training.batches import Batches
from trainables.training.checkpoints import best_round
from trainables.training.config import Training
from trainables.training.prediction import predict
from trainables.training.trainer import Trainer
from trainables.training.workers import Workers

SEEDS = 5
STEPS = 160  # of a whole trial
RANGES = {"beta": [1e-4, 1.0], "lr": [1e-4, 1e-2]}
GRID = {name: Distribution(grid=np.geomspace(low, high, 5).tolist()) for name, (low, high) in RANGES.items()}
CONTINUOUS = {name: Distribution(loguniform=ends) for name, ends in RANGES.items()}  # with no `start` to help
METHODS: dict[str, tuple[dict[str, Any], Search, int]] = {
    "grid": (GRID, Search(), 25 * STEPS),
    "tpe": (CONTINUOUS, Search(), 25 * STEPS // 4),
    "random": (CONTINUOUS, Search(sampler="random", pruning=False), 25 * STEPS // 4),
}


def measure(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    searcher = _Searcher(bench)
    gains = {method: np.array([searcher.search(method, seed) for seed in range(SEEDS)]) for method in METHODS}
    noise = gains["grid"].std(ddof=1)
    shown = ", ".join(
        f"{method} {gain.mean():+.2f} ± {gain.std(ddof=1):.2f}" for method, gain in gains.items()
    )
    regret = float((gains["grid"].mean() - gains["tpe"].mean()) / noise)
    detail = f"gain over the lead, mean and deviation of {SEEDS} seeds: {shown}"
    yield Row("regret at a quarter of a grid's steps, over its seed noise", [regret], 1, detail, at_most=True)


class _Searcher:
    def __init__(self, bench: Bench) -> None:
        corpus = bench.corpus()
        validation, self._bench, self._train = (
            corpus.split("validation"),
            bench,
            corpus.split("train").sample(16 * STEPS),
        )
        is_seen = np.arange(len(validation)) % 8 == 0
        self._seen, self._unseen = validation.take(is_seen), validation.take(~is_seen)

    def search(self, method: str, seed: int) -> float:
        given, settings, budget = METHODS[method]
        optimizer, ended = (
            OptunaSearcher(Space("banditsum", given), settings, seed, []),
            list[tuple[Trial, Path]](),
        )
        while budget >= STEPS:
            trial = Trial(
                number=len(ended), sampled=optimizer.ask(len(ended)), params={}, seed=seed, started=0
            )
            ended.append((trial, self._train_one(trial, optimizer)))
            budget -= int(trial.history[-1]["step"])
        winner, folder = max(ended, key=lambda pair: pair[0].score)
        model = load_trainable(folder / f"rounds/{best_round(winner.history)}/model")
        return float(
            predict(model, self._unseen, Workers()).scores.mean.mean() - self._unseen.lead.mean.mean()
        )

    def _train_one(self, trial: Trial, optimizer: OptunaSearcher) -> Path:
        params = trial.sampled | {"regularizer": "kl", "steps": STEPS, "validations": 4}
        torch.manual_seed(trial.seed)
        loop = Trainer(
            model=BanditSum(
                params,
                Context(3, 100, "english", self._bench.scratch / "cache", self._train, length=Length(3)),
            ),
            name="banditsum",
            config=Training.from_params(params),
            batches=Batches(self._train, 16, trial.seed),
            validation=self._seen,
            objective=lambda outputs: {"score": float(outputs.scores.mean.mean())},
            folder=self._bench.folder(),
        )
        for trial.history in loop.rounds():
            if optimizer.should_stop(trial):
                break
        trial.state = "complete" if trial.share_done == 1 else "pruned"
        optimizer.tell(trial)
        return loop.folder
