"""Samplers, pruners, steps, lists, and how many trials start at once."""

import optuna
import pytest

from orchestrator.search.ledger import Trial
from orchestrator.search.searcher import OptunaSearcher, build_pruner, check_options
from search_spaces.distributions import Distribution
from search_spaces.loading import load_study
from search_spaces.schema import Search
from search_spaces.spaces import Space, build_spaces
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


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
@pytest.mark.parametrize(
    ("params", "distinct"),
    [
        ({"batch_size": {"choice": [8, 16, 32, 64]}}, 4),
        ({"batch_size": {"loguniform": [2, 4]}, "lr": {"uniform": [0.1, 0.3], "step": 0.1}}, 9),
        ({"priors": {"choice": [True, False]}, "epochs": {"integers": [1, 3], "when": {"priors": True}}}, 4),
    ],
)
def test_no_setting_is_repeated_while_another_is_untried(sampler, params, distinct):
    space, settings = space_of(params=params), Search(sampler=sampler)
    for seed in range(3):
        first = search(OptunaSearcher(space, settings, seed, []), range(2), 1, lambda _: 0)
        resumed = OptunaSearcher(space, settings, seed, first)
        assert resumed.has_untried()
        trials = first + search(resumed, range(2, distinct), 1, lambda _: 0)
        assert len({str(sorted(trial.sampled.items())) for trial in trials}) == distinct
        assert not resumed.has_untried()


def test_a_conditional_grid_has_one_trial_for_each_distinct_cell():
    params = {
        "priors": {"grid": [True, False]},
        "word_dropout": {"grid": [0.1, 0.2], "when": {"priors": True}},
    }
    space = space_of(params=params)
    searcher = OptunaSearcher(space, Search(), 0, [])
    assert [searcher.ask(number) for number in range(len(space.cells))] == [
        {"priors": True, "word_dropout": 0.1},
        {"priors": True, "word_dropout": 0.2},
        {"priors": False},
    ]


def test_a_whole_number_is_drawn_on_a_logarithmic_scale():
    space = space_of(params={"batch_size": {"loguniform": [4, 64]}, "lr": {"loguniform": [1, 2]}})
    searcher = OptunaSearcher(space, Search(sampler="random"), 0, [])
    drawn = [searcher.ask(number) for number in range(101)]
    assert {(type(sampled["batch_size"]), type(sampled["lr"])) for sampled in drawn} == {(int, float)}
    assert 11 <= sorted(sampled["batch_size"] for sampled in drawn)[50] <= 22  # 16; on an even scale, 34
    assert Distribution(**space.describe()["batch_size"]).is_whole


def test_no_is_norwegian_as_a_language_and_false_elsewhere(tmp_path):
    (path := tmp_path / "s.yaml").write_text(
        "data: {language: no, sample: no}\nsystems: {a: {model: coverage}}"
    )
    for study in (load_study(path), load_study("demo", ["data.language=no", "data.sample=no"])):
        assert (study.data.language, study.data.sample) == ("no", False)


SEARCHED = {
    "lr": {"loguniform": [1e-3, 1e-2], "start": 0.005},
    "priors": {"choice": [True, False]},
    "word_dropout": {"uniform": [0.1, 0.4], "when": {"priors": True}},
    "epochs": 2,
}


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ({"portfolio": [{}, {"lr": 0.5}]}, r"portfolio.1.lr must lie in \[0.001, 0.01\], but got 0.5"),
        ({"portfolio": [{"prior": True}]}, "portfolio.0: .*Did you mean 'priors'"),
        ({"portfolio": [{"batch_size": 8}]}, "portfolio.0.batch_size is not searched"),
        ({"portfolio": [{"word_dropout": 0.2}]}, "portfolio.0.word_dropout may have no effect"),
        ({"portfolio": [{}], "params": {"epochs": {"grid": [1, 2]}}}, "a grid trains every cell"),
        ({"search": {"rungs": [{"epochs": 1}]}}, "search.rungs.0.epochs: .*key"),
        ({"search": {"rungs": [{"params": {"epochs": 0}}]}}, "search.rungs.0.params.epochs must be"),
        ({"search": {"rungs": [{}]}}, "search.rungs.0 is no cheaper"),
        ({"search": {"rungs": [{"documents": 9}]}, "trials": 1}, "trials must be at least 2"),
        ({"params": {"batch_size": {"loguniform": [4.5, 64]}}}, "batch_size must be a valid integer"),
        ({"params": {"batch_size": {"loguniform": [4, 64], "start": 4.5}}}, "start must be a valid integer"),
    ],
)
def test_a_wrong_portfolio_rung_or_range_is_refused(system, message):
    with pytest.raises(InputError, match=message):
        space_of(**{"params": SEARCHED} | system)


def test_the_portfolio_lies_over_the_start_values_and_under_a_fixed_value(caplog):
    space = space_of(params=SEARCHED, portfolio=[{"priors": False}, {"lr": 0.002, "epochs": 5}])
    assert space.first_settings == [{"lr": 0.005, "priors": False}, {"lr": 0.002}]
    assert "portfolio.1.epochs is passed over: epochs is fixed at 2" in caplog.text


def space_of(**system):
    return build_spaces(load_study({"name": "s", "systems": {"a": {"model": "coverage", **system}}}))["a"]
