import functools

import numpy as np
import pytest
import torch
from scipy import stats

from tests.bench import example, examples
from trainables.errors import InputError
from trainables.length import Length
from trainables.rouge.scores import is_clear_gain
from trainables.summarizers.base import Pick
from trainables.summarizers.ensemble import Ensemble, cross_fit, load_saved, save_ensemble, select

LENGTHS = [Length(), Length(2), Length(words=25), Length(2, 25)]


def picks(model, documents, length):
    with torch.no_grad():
        return [pick.indices.tolist() for pick in model.eval().summarize(documents, length)]


def averaging(errors):
    """Candidates that each miss a number by these errors; an ensemble scores by its mean's."""
    return functools.cache(lambda weights: -np.square(np.average(errors, axis=0, weights=weights)))


@pytest.mark.parametrize("seed", range(20))
def test_a_clear_gain_is_a_t_above_two(seed):
    differences = np.random.default_rng(seed).normal(0.35, 1, 30)
    assert is_clear_gain(differences) == (stats.ttest_1samp(differences, 0).statistic > 2)


def test_peers_are_averaged_and_a_poor_candidate_is_left_out():
    errors = np.random.default_rng(0).normal(size=(4, 300)) + np.array([[0], [0], [0], [3]])
    assert select(averaging(errors), 4, np.ones(300, bool)) == (1, 1, 1, 0)


def test_a_poor_candidate_joins_where_it_cancels_the_errors_of_the_best():
    error = np.random.default_rng(0).normal(size=300)
    assert select(averaging(np.stack([error, -2 * error])), 2, np.ones(300, bool)) == (2, 1)


def test_cross_fitting_takes_the_luck_out_of_the_choice():
    """Every ensemble's true score is 0, so whatever the choice gains on its own documents is luck."""
    own, held_out = [], []
    for seed in range(150):
        noise = functools.cache(lambda w, seed=seed: np.random.default_rng([seed, *w]).normal(size=20))
        own.append(noise(select(noise, 6, np.ones(20, bool))).mean())
        held_out.append(np.mean([noise(w)[row] for row, w in enumerate(cross_fit(noise, 6, 20))]))
    assert np.mean(own) > 0.12
    assert abs(np.mean(held_out)) < 0.05


def test_votes_are_weighed(bench):
    document = example(["a b.", "c d.", "e f.", "g h."])
    first = Pick(np.array([0, 1]), np.array([0.9, 0.8, 0.2, 0.1]))
    second = Pick(np.array([1, 3]), np.array([-40.0, 7.0, -9.0, 8.0]))
    for weights, expected in (([2, 1], [0, 1]), ([1, 2], [1, 3])):
        ensemble = Ensemble([bench.model("banditsum")] * 2, weights)
        assert ensemble.combine(document, [first, second], Length()).indices.tolist() == expected


@pytest.mark.parametrize("name", ["coverage", "banditsum"])
@pytest.mark.parametrize("length", LENGTHS, ids=str)
def test_copies_of_one_model_give_its_own_summaries(bench, name, length):
    model, documents = bench.model(name), examples(bench.data(name)[1], 6)
    assert picks(Ensemble([model, model], [1, 1]), documents, length) == picks(model, documents, length)


def test_a_saved_ensemble_of_several_kinds_is_the_same_model_and_notices_damage(bench, tmp_path):
    names, documents = ["coverage", "coverage", "banditsum"], examples(bench.data("coverage")[1], 6)
    members = [bench.model(name, seed=seed) for seed, name in enumerate(names)]
    save_ensemble([*map(bench.saved, members, names)], [2, 1, 1], tmp_path / "model")
    for length in LENGTHS:
        expected = picks(Ensemble(members, [2, 1, 1]), documents, length)
        assert picks(load_saved(tmp_path / "model"), documents, length) == expected
    (tmp_path / "model/member-2/model.json").unlink()
    with pytest.raises(InputError, match=r"member-2/model\.json is missing"):
        load_saved(tmp_path / "model")
