import numpy as np
import pytest
from scipy import stats

from orchestrator.evaluation.statistics import compare, holm


def two_systems(rng, documents, seeds, luck, gain=0.0):
    """Skewed scores that share each document's difficulty. `luck` is the spread between seeds."""
    difficulty = rng.gamma(4, 8, documents)
    return tuple(
        difficulty + offset + rng.gamma(2, 3, documents) + rng.normal(0, 3, (seeds, documents))
        + rng.normal(0, luck, (seeds, 1))
        for offset in (gain, 0)
    )  # fmt: skip


@pytest.mark.parametrize(
    ("documents", "seeds", "luck"), [(200, 1, 0), (5, 1, 0), (200, 3, 0), (200, 3, 1.5), (200, 2, 1.5)]
)
def test_equal_systems_differ_significantly_no_more_than_one_time_in_twenty(documents, seeds, luck):
    rng = np.random.default_rng(0)
    p = [compare([two_systems(rng, documents, seeds, luck)], 500, run)[0].p for run in range(1000)]
    assert 0.005 < np.mean(np.array(p) < 0.05) < 0.065  # 0.05, and two standard errors of the simulation


def test_ignoring_the_seeds_would_claim_far_too_much():
    rng = np.random.default_rng(0)
    pairs = [tuple(x.mean(axis=0, keepdims=True) for x in two_systems(rng, 200, 3, 1.5)) for _ in range(200)]
    assert np.mean([comparison.p < 0.05 for comparison in compare(pairs, 500)]) > 0.3


def test_with_one_seed_it_agrees_with_the_paired_t_test():
    a, b = two_systems(np.random.default_rng(1), 400, 1, 0, gain=0.8)
    (ours,), theirs = compare([(a, b)], 40_000), stats.ttest_rel(a[0], b[0])
    assert ours.p == pytest.approx(theirs.pvalue, abs=0.01)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()), abs=0.02)


def test_identical_systems_and_a_single_document_claim_nothing():
    a, b = two_systems(np.random.default_rng(0), 50, 1, 0, gain=9)
    assert compare([(a, a)])[0].p == 1
    (alone,) = compare([(a[:, :1], b[:, :1])])
    assert (alone.low, alone.p) == (None, 1)


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
