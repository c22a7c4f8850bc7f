"""What a classifier is trained on, and how its probabilities become routes."""

import math

import numpy as np
import pytest
import torch

from tests.bench import examples
from trainables.base import Batch
from trainables.classifiers.base import Classifier, gain_targets, proportion_targets
from trainables.classifiers.routing import (
    best_cutoff,
    cross_fitted_routes,
    extractive_index,
    side,
    to_lead,
    trim,
)
from trainables.errors import RunError

PROPORTION = np.array([0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.75, 0.78, 0.95, 1.0, np.nan])


def test_the_threshold_itself_is_early_and_no_score_is_neither():
    assert np.flatnonzero(side(PROPORTION, 0.75, "early")).tolist() == [6, 7, 8, 9]
    assert np.flatnonzero(side(PROPORTION, 0.75, "late")).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("removal", "how", "dropped"),
    [
        (0, "nearest", []),
        (0.2, "nearest", [6, 7]),
        (0.4, "nearest", [4, 5, 6, 7]),
        (0.2, "balanced", [4, 5]),
        (0.4, "balanced", [3, 4, 5, 6]),
    ],
)
def test_trimming(removal, how, dropped):
    assert np.flatnonzero(~trim(PROPORTION, 0.75, removal, how)).tolist() == [*dropped, 10]


def test_the_classes_weigh_alike_and_removed_documents_nothing():
    labels, weights = proportion_targets(PROPORTION, Classifier.Config(removal=0.2)).T
    assert labels[:10].tolist() == [0] * 6 + [1] * 4
    assert weights == pytest.approx([2 / 3] * 6 + [0, 0, 2, 2, 0])


def test_removing_everything_is_an_error():
    with pytest.raises(RunError, match="No training document"):
        proportion_targets(np.array([0.5, np.nan]), Classifier.Config(removal=0.6))


def test_a_gain_is_weighted_by_its_size():
    expected = [[1, 1], [0, 2], [0, 0]]
    assert gain_targets(np.array([3.0, -6, 0])) == pytest.approx(np.array(expected), abs=1e-5)


def test_the_loss_is_a_weighted_cross_entropy(bench):
    model = bench.model("lead_classifier")
    torch.nn.init.zeros_(model.output.weight)
    torch.nn.init.constant_(model.output.bias, math.log(4))  # a probability of 0.8
    loss = model(Batch(examples(model.context.train, 2), [], np.array([[1, 2], [0, 0.5]])))
    assert loss.tolist() == pytest.approx([-2 * math.log(0.8), -0.5 * math.log(0.2)])


def test_extractive_index():
    assert extractive_index(np.array([[1, 2, 6], [0, 1, -1]]), np.array([10, 2])).tolist() == [0.3, 0.25]


def test_the_cutoff_follows_the_gain_and_not_the_calibration():
    probability = np.linspace(0.7, 0.9, 100)
    gain = np.where(np.arange(100) < 75, -1.0, 1.0)
    assert (to_lead(probability, best_cutoff(probability, gain)) == (gain > 0)).all()
    assert cross_fitted_routes(probability, gain) @ gain >= 23


@pytest.mark.parametrize("gain", [-1.0, 1.0])
def test_a_cutoff_can_send_everything_one_way(gain):
    probability = np.array([0, 0.3, 1], np.float32)
    assert to_lead(probability, best_cutoff(probability, np.full(3, gain))).tolist() == [gain > 0] * 3


def test_cross_fitting_takes_the_flattery_out_of_a_useless_classifier():
    rng, fitted, crossed = np.random.default_rng(0), [], []
    for probability, gain in ((rng.random(100), rng.normal(size=100)) for _ in range(150)):
        fitted.append(to_lead(probability, best_cutoff(probability, gain)) @ gain)
        crossed.append(cross_fitted_routes(probability, gain) @ gain)
    assert np.mean(fitted) > 5
    assert abs(np.mean(crossed)) < 2  # the truth is 0, with a standard error of 0.6
