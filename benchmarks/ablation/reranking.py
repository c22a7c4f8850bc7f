"""A second stage that reranks the coverage model's best summaries, by ridge regression on their ROUGE.

It is fitted on forecasts of validation documents, which the model never trained on. Each fifth of them is
reranked by a fit on the other four.
"""

from collections.abc import Sequence

import numpy as np

from benchmarks.ablation.candidates import candidates
from benchmarks.ablation.lab import Lab, report, score
from trainables.corpus.example import Example
from trainables.summarizers.coverage.decoder import Decoder, Forecast

_FOLDS = 5
_PENALTY = 100.0
_VIEWS = (Decoder(), Decoder(alpha=0.0), Decoder(bigram_weight=0.0), Decoder(fixed_scale=2.0))


def run(lab: Lab) -> None:
    compare(lab.validation, lab.forecasts(lab.train()))


def compare(examples: Sequence[Example], forecasts: Sequence[Forecast]) -> None:
    features, scores = [], []
    for example, forecast in zip(examples, forecasts, strict=True):
        summaries = candidates(forecast)
        described = np.array([_describe(forecast, summary) for summary in summaries])
        features.append(described - described.mean(axis=0))  # only differences within a document matter
        scores.append(np.array([score(example, summary) for summary in summaries]))
    reranked, folds = np.zeros(len(scores)), np.arange(len(scores)) % _FOLDS
    for fold in range(_FOLDS):
        seen = np.flatnonzero(folds != fold)
        weights = _ridge(np.vstack([features[d] for d in seen]), np.hstack([scores[d] for d in seen]))
        for d in np.flatnonzero(folds == fold):
            reranked[d] = scores[d][np.argmax(features[d] @ weights)]
    first = np.array([each[0] for each in scores])
    report("Reranked", reranked, first)
    report("The best candidate, by the reference", np.array([each.max() for each in scores]), first)


def _describe(forecast: Forecast, summary: np.ndarray) -> list[float]:
    lengths, affinity = np.diff(forecast.bounds)[summary], forecast.affinity[summary]
    excess = np.log((lengths.sum() + 1) / forecast.reference_length)
    stems = np.concatenate([forecast.grams[forecast.bounds[s] : forecast.bounds[s + 1], 0] for s in summary])
    return [
        *(view.values(forecast, summary[None])[0] for view in _VIEWS),
        excess,
        excess**2,
        np.log(len(summary)),
        np.log1p(lengths.max()),
        affinity.mean(),
        affinity.min(),
        np.log1p(summary).mean(),
        np.count_nonzero(np.diff(summary) == 1) / len(summary),
        len(np.unique(stems)) / max(len(stems), 1),
    ]


def _ridge(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = features.T @ features
    variances = np.diag(gram) / len(features) + 1e-12
    return np.linalg.solve(gram + _PENALTY * np.diag(variances), features.T @ targets)
