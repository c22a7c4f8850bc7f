"""Each loss against a value worked by hand, or against brute force."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013

from tests.bench import example
from trainables.base import Batch
from trainables.summarizers.banditsum import (
    draw,
    kl_divergence,
    log_probability,
    negative_entropy,
    policy_loss,
)
from trainables.summarizers.bertsum import block_trigrams, labelling_loss
from trainables.summarizers.matchsum import rank_gap_loss, reference_loss
from trainables.summarizers.subset_ranker import listed_loss, subset_scores, target_marginals, triplet_loss
from trainables.training.config import Training

AFFINITY = torch.tensor([[0.8, 0.4, 0.4, 0.4, 0.9]], dtype=torch.float64)  # the last is padding
MASK = torch.tensor([[True, True, True, True, False]])


def test_log_probability_of_three_draws():
    assert log_probability(AFFINITY, MASK, torch.tensor([[[0, 1, 2]]]), 0.1).item() == approx(
        -2.7463, abs=5e-5
    )


def test_a_short_document_runs_out_of_draws():
    two = torch.tensor([[True, True, False, False, False]])
    found = log_probability(AFFINITY, two, torch.tensor([[[1, 0, 0]]]), 0.1)
    assert found.item() == approx(math.log(0.05 + 0.9 / 3))


def test_the_sampler_draws_each_order_as_often_as_its_probability():
    drawn = draw(np.array([0.8, 0.1, 0.4, 0.2]), np.random.default_rng(0).random((100_000, 2)), 0.1)
    counts = Counter(map(tuple, drawn.tolist()))
    assert set(counts) == set(itertools.permutations(range(4), 2))
    affinity = [0.8, 0.1, 0.4, 0.2]
    for (a, b), count in counts.items():
        q = (0.1 / 4 + 0.9 * affinity[a] / 1.5) * (0.1 / 3 + 0.9 * affinity[b] / (1.5 - affinity[a]))
        assert count / 100_000 == approx(q, abs=4 * math.sqrt(q / 100_000))


def test_policy_loss_is_the_mean_over_samples():
    assert policy_loss(torch.tensor([[-1.0, -3.0]]), torch.tensor([[0.5, -0.1]])).item() == approx(0.1)


def test_kl_runs_from_the_rewards_to_the_model():
    found = kl_divergence(AFFINITY, MASK, torch.tensor([[0.1, 0.3, 0, 0, 0]]))
    assert found.item() == approx(0.25 * math.log(0.25 / 0.4) + 0.75 * math.log(0.75 / 0.2))


def test_kl_is_skipped_where_every_sentence_scores_zero():
    affinity = AFFINITY.clone().requires_grad_()
    loss = kl_divergence(affinity, MASK, torch.zeros(1, 5))
    loss.backward()
    assert loss.item() == 0
    assert not affinity.grad.any()


def test_entropy_is_negated():
    found = negative_entropy(AFFINITY, MASK, torch.zeros(1, 5))
    assert found.item() == approx(0.4 * math.log(0.4) + 0.6 * math.log(0.2))


def test_banditsum_adds_beta_times_the_kl(bench):
    def loss(**params):
        model = bench.model("banditsum", **params)
        torch.nn.init.zeros_(model.decoder[2].weight)  # so that P_M is uniform
        document = example(["red fox", "blue owl", "green elk", "grey cat"], ["red fox"])
        return model(Batch([document], [np.random.default_rng(0)])).item()

    assert loss(regularizer="kl", policy_gradient=False) == approx(math.log(4))
    assert loss(regularizer="kl", beta=0.5) - loss() == approx(0.5 * math.log(4))


def test_cross_entropy_is_summed_over_real_sentences():
    logits, labels = torch.tensor([[0.8, 0.4, 0.5]]).logit(), torch.tensor([[1.0, 0, 1]])
    found = labelling_loss(logits, torch.tensor([[True, True, False]]), labels)
    assert found.item() == approx(-math.log(0.8 * 0.6))


@pytest.mark.parametrize(("k", "expected"), [(2, [0, 2]), (3, [0, 2, 3]), (4, [0, 1, 2, 3])])
def test_a_repeated_trigram_is_blocked_until_nothing_else_is_left(k, expected):
    document = example(["the red fox ran", "see the red fox", "the red owl", "an elk"])
    assert block_trigrams(document, np.array([0.9, 0.8, 0.7, 0.1]), k).tolist() == expected


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.5] * 20, 1.9), ([0.9, 0.5, 0.1], 0), ([0.5, 0.6, 0.1], 0.11 / 2), ([0.3], 0)],
)
def test_rank_gap_loss(scores, expected):
    assert rank_gap_loss(torch.tensor(scores), 0.01).item() == approx(expected, abs=1e-6)


def test_only_candidates_above_the_reference_are_penalised():
    assert reference_loss(torch.tensor([0.9, 0.7, 0.2, 0.1]), torch.tensor(0.6)).item() == approx(0.1)


@pytest.mark.parametrize(("k", "scale"), [(2, 1), (3, 1), (3, 30), (4, 1)])
def test_subset_losses_equal_a_cross_entropy_over_every_subset(k, scale):
    rng = np.random.default_rng(0)
    terms = scale * rng.normal(size=(9, 9))
    terms, subsets = terms + terms.T, np.array(list(itertools.combinations(range(7), k)), np.int16)
    rewards = 0.3 * rng.random(len(subsets))
    scores = [sum(terms[pair] for pair in itertools.combinations_with_replacement(s, 2)) for s in subsets]
    expected = -torch.tensor(rewards / 0.04).softmax(0) @ torch.tensor(scores).log_softmax(0)

    marginals = torch.tensor(target_marginals(subsets, rewards, 0.04, 9))
    assert subset_scores(terms, subsets) == approx(scores)
    assert listed_loss(torch.tensor(terms), torch.tensor(subsets).long(), marginals) == approx(expected)
    if k == 3:
        mask = torch.arange(9)[None] < 7
        assert triplet_loss(torch.tensor(terms)[None], mask, marginals[None]).item() == approx(expected)


def test_noam_peaks_at_lr_on_the_last_step_of_its_warm_up():
    config = Training(schedule="noam", lr=2e-5)
    rates = np.array([config.lr * config.rate_factor(step, 50_000) for step in range(50_000)])
    steps = np.arange(1.0, 50_001)
    assert rates == approx(2e-3 * np.minimum(steps**-0.5, steps * 10_000**-1.5))  # Liu and Lapata's
    assert (rates.argmax() + 1, rates.max()) == (10_000, 2e-5)


def test_one_cycle_rises_for_a_tenth_and_then_falls():
    factors = [Training().rate_factor(step, 100) for step in (0, 9, 55, 99)]
    assert factors == approx([0.1, 1, 0.5, 1 / 90])
