"""Is one system better than another? A paired bootstrap over documents and seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.storage.results import ComparisonResult

RESAMPLES = 10_000
LEVEL = 0.05  # of the tests
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The difference between two systems' mean scores."""

    difference: float
    low: float | None  # of the 95% interval; None with a single document
    high: float | None
    p: float  # two-sided
    documents: int
    seeds: tuple[int, int]


def compare(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], resamples: int = RESAMPLES, seed: int = 0
) -> list[Comparison]:
    """Each pair is two systems' [seeds, documents] scores, all on the same documents.

    The difference of the means has two sources of error. That of the documents is resampled, in pairs. That
    of the seeds is drawn from Student's t, because resampling two or three seeds understates it badly.
    """
    rng = np.random.default_rng(seed)
    differences = np.stack([a.mean(axis=0) - b.mean(axis=0) for a, b in pairs], axis=1)
    errors = _document_errors(differences, resamples, rng)
    comparisons = []
    for (a, b), observed, error in zip(pairs, differences.mean(axis=0).tolist(), errors.T, strict=True):
        size = np.abs(error + _seed_errors(a, b, resamples, np.random.default_rng([seed, 1])))
        half = float(np.quantile(size, 0.95))
        low, high = (observed - half, observed + half) if len(differences) > 1 else (None, None)
        p = float((1 + np.sum(size >= abs(observed))) / (1 + resamples)) if len(differences) > 1 else 1.0
        comparisons.append(
            Comparison(
                difference=observed,
                low=low,
                high=high,
                p=p,
                documents=len(differences),
                seeds=(len(a), len(b)),
            )
        )
    return comparisons


def mean_intervals(scores: Sequence[np.ndarray]) -> list[Comparison]:
    """Each system's mean with its interval, as a difference from zero. Each array is [documents]."""
    return compare([(own[None], np.zeros_like(own[None])) for own in scores])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false claim in the family is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def corrected(compared: Mapping[tuple[str, str], Comparison]) -> list[ComparisonResult]:
    """The comparisons of these pairs of systems, with Holm's correction over all of them."""
    adjusted = holm([comparison.p for comparison in compared.values()])
    return [
        ComparisonResult(
            system=system,
            against=against,
            difference=comparison.difference,
            low=comparison.low,
            high=comparison.high,
            p=comparison.p,
            documents=comparison.documents,
            seeds=list(comparison.seeds),
            p_holm=p_holm,
        )
        for ((system, against), comparison), p_holm in zip(compared.items(), adjusted, strict=True)
    ]


def _document_errors(differences: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """[resamples, pairs], widened from the bootstrap's near-normal spread to Student's, for small splits."""
    n, centred, errors = len(differences), differences - differences.mean(axis=0), []
    for start in range(0, resamples, rows := max(1, _CELLS_AT_ONCE // n)):
        count = min(rows, resamples - start)
        drawn = rng.integers(n, size=(count, n)) + n * np.arange(count)[:, None]
        errors.append(np.bincount(drawn.ravel(), minlength=count * n).reshape(count, n) @ centred / n)
    return np.concatenate(errors) * np.sqrt(n / rng.chisquare(max(n - 1, 1), (resamples, 1)))


def _seed_errors(a: np.ndarray, b: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """With Welch's degrees of freedom. A system with one seed adds nothing: its luck is unknown."""
    parts = [(x.mean(axis=1).var(ddof=1) / len(x), len(x) - 1) for x in (a, b) if len(x) > 1]
    variance = sum(part for part, _ in parts)
    if variance < 1e-24:
        return np.zeros(resamples)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return np.sqrt(variance) * rng.standard_t(freedom, resamples)
