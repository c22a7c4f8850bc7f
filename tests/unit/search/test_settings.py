"""Samplers, pruners, steps, lists, and how many trials start at once."""

import optuna
import pytest

from orchestrator.search.ledger import Trial
from orchestrator.search.searcher import OptunaSearcher, build_pruner, check_options
from search_spaces.distributions import Distribution
from search_spaces.loading import load_study
from search_spaces.schema import Search
from search_spaces.spaces import Space
from tests.unit.search.test_searcher import SPACE, search
from trainables.errors import InputError


@pytest.mark.parametrize(
    "settings",
    [
        {"sampler": "qmc", "pruner": "median"},
        {"sampler": "random", "pruner": "percentile", "pruner_options": {"percentile": 40}},
        {"pruner": "hyperband", "sampler_options": {"n_startup_trials": 2}},
        {"sampler": "gp", "sampler_options": {"n_startup_trials": 6}},
    ],
)
def test_every_sampler_and_pruner_prunes_and_resumes_as_it_would_have_gone_on(settings):
    settings, count = Search(**settings), 11
    unbroken = search(OptunaSearcher(SPACE, settings, 1, []), range(count))
    assert len({trial.sampled["lr"] for trial in unbroken}) == count
    assert {trial.state for trial in unbroken} == {"complete", "pruned"}
    assert search(OptunaSearcher(SPACE, settings, 1, unbroken[:8]), range(8, count)) == unbroken[8:]


def test_the_pruner_is_optuna_s_own():
    assert type(build_pruner(Search(pruner="median"))) is optuna.pruners.MedianPruner


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler_options": {"n_startup": 2}}, "Did you mean 'n_startup_trials'"),
        ({"sampler_options": {"n_ei_candidates": "many"}}, "Optuna refuses"),
        ({"pruner_options": {"reduction_factor": 1}}, "reduction_factor"),
        ({"sampler_options": {"seed": 1}}, "the study's seed"),
    ],
)
def test_wrong_options_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        check_options(Search(**settings), "mine")


def test_steps_and_lists_are_drawn_as_written():
    given = {
        "lr": Distribution(uniform=[0.1, 0.4], step=0.1),
        "hidden": Distribution(integers=[8, 24], step=8),
        "sizes": Distribution(choice=[[1], [1, 2], "none"], start=[1, 2]),
    }
    space = Space("banditsum", given)
    trials = search(OptunaSearcher(space, Search(sampler="random"), 0, []), range(30))
    assert {trial.sampled["lr"] for trial in trials} == {0.1, 0.2, 0.3, 0.4}
    assert {trial.sampled["hidden"] for trial in trials} == {8, 16, 24}
    assert {repr(trial.sampled["sizes"]) for trial in trials} == {"[1]", "[1, 2]", "'none'"}
    assert trials[0].sampled["sizes"] == [1, 2]
    resumed = OptunaSearcher(space, Search(sampler="random"), 0, trials[:20])
    assert search(resumed, range(20, 30)) == trials[20:]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"loguniform": [0.1, 1], "step": 0.1}, "step goes with uniform or integers"),
        ({"uniform": [0.1, 1], "step": 0.4}, "must reach the high end"),
        ({"uniform": [0.1, 0.5], "step": 0.2, "start": 0.2}, "must reach start"),
        ({"integers": [1, 4], "step": 1.5}, "must be an integer"),
    ],
)
def test_a_step_that_does_not_fit_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        load_study("demo", {"systems.banditsum.params.lr": given})


def waves(count, settings, space=SPACE, failing=()):
    """The sizes of the waves on a cluster with no limit, where each wave's trials end together."""
    trials, sizes, searcher = [], [], OptunaSearcher(space, settings, 0, [])
    while size := searcher.proposable(count, trials):
        wave = [Trial(number=len(trials) + n, sampled={}, params={}, seed=0, started=0) for n in range(size)]
        trials += wave
        assert searcher.proposable(count, trials) == 0
        for trial in wave:
            trial.state = "failed" if trial.number in failing else "complete"
        sizes.append(size)
    return sizes


def test_only_a_first_wave_starts_before_the_sampler_can_learn():
    assert waves(8, Search()) == [4, 4]
    assert waves(100, Search()) == [25, 25, 50]
    assert waves(8, Search(), failing={0}) == [4, 1, 3]
    assert waves(8, Search(sampler="random")) == [8]
    assert waves(8, Search(), Space("banditsum", {"hidden": Distribution(grid=[8, 16])})) == [8]
