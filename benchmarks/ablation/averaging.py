"""Averaging: the forecasts of several seeds, or the weights along one run."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from benchmarks.ablation.lab import Lab, report
from trainables.summarizers.coverage.decoder import Forecast
from trainables.summarizers.coverage.model import Coverage

_SEEDS = 3
_MEMORY = 0.1  # of the moving average, as a share of all steps


def seeds(lab: Lab) -> None:
    compare(lab, [lab.forecasts(lab.train(seed=seed)) for seed in range(_SEEDS)])


def compare(lab: Lab, members: Sequence[Sequence[Forecast]]) -> None:
    alone = np.array([lab.scores(member) for member in members])
    print("Each alone:", alone.mean(axis=1).round(2))
    for name, mean in (("probabilities", _mean_probability), ("logits", _mean_logit)):
        forecasts = [_combine(each, mean) for each in zip(*members, strict=True)]
        report(f"Mean of {name}", lab.scores(forecasts), alone.mean(axis=0))


def weights(lab: Lab) -> None:
    averaged: list[torch.Tensor] = []

    @torch.no_grad()
    def follow(model: Coverage, steps: int) -> None:
        if not averaged:
            averaged.extend(copy.deepcopy([*model.parameters()]))
        for mean, parameter in zip(averaged, model.parameters(), strict=True):
            mean.lerp_(parameter, min(1 / (_MEMORY * steps), 1))

    model = lab.train(after_step=follow)
    last = lab.scores(lab.forecasts(model))
    for parameter, mean in zip(model.parameters(), averaged, strict=True):
        parameter.data = mean.data
    report("Moving average of the weights", lab.scores(lab.forecasts(model)), last)


def _combine(forecasts: Sequence[Forecast], mean: Callable[[np.ndarray], np.ndarray]) -> Forecast:
    return replace(
        forecasts[0],
        stem_gains=mean(np.stack([each.stem_gains for each in forecasts])),
        bigram_gains=mean(np.stack([each.bigram_gains for each in forecasts])),
        affinity=mean(np.stack([each.affinity for each in forecasts])),
        reference_length=float(np.mean([each.reference_length for each in forecasts])),
    )


def _mean_probability(chances: np.ndarray) -> np.ndarray:
    return chances.mean(axis=0)


def _mean_logit(chances: np.ndarray) -> np.ndarray:
    return torch.from_numpy(chances).logit(1e-7).mean(dim=0).sigmoid().numpy()
