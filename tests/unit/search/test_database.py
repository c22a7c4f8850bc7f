"""`optuna.db`, read through Optuna's own API."""

from contextlib import closing
from dataclasses import replace

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, IntDistribution

from orchestrator.search.database import OptunaDatabase, SearchSnapshot
from orchestrator.search.ledger import Trial
from orchestrator.storage import open_storage
from search_spaces.distributions import Distribution
from search_spaces.spaces import Space

SPACE = Space(
    "banditsum",
    {"hidden": Distribution(integers=[8, 32], step=8), "sizes": Distribution(choice=[[1], [1, 2]])},
)


def trial(number, state, *scores):
    return Trial(
        number=number,
        sampled={"hidden": 8 + 8 * number, "sizes": [1, 2]},
        params={},
        seed=0,
        started=1e9 + number,
        ended=None if state == "running" else 1e9 + 10,
        state=state,
        history=[{"score": score} for score in scores],
        error="planted" if state == "failed" else None,
    )


ENDED = [trial(0, "complete", 1.0, 3.0, 2.0), trial(1, "pruned", 0.5), trial(2, "failed")]
FOUND = [("COMPLETE", 3, {1: 1, 2: 3, 3: 2}), ("PRUNED", 0.5, {1: 0.5}), ("FAIL", None, {})]


def write(folder, *moments, stage_folder="key"):
    with closing(OptunaDatabase(open_storage(folder))) as database:
        for trials in moments:
            database.update({"search/s": SearchSnapshot(stage_folder, SPACE, trials)})
    return optuna.load_study(study_name="search/s", storage=f"sqlite:///{folder}/optuna.db")


def found(study):
    return [(t.state.name, t.value, t.intermediate_values) for t in study.trials]


def test_it_follows_running_trials_across_a_restart(tmp_path):
    running = write(tmp_path, [trial(0, "running")], [trial(0, "running", 1.0), trial(1, "running")])
    assert found(running) == [("RUNNING", None, {1: 1}), ("RUNNING", None, {})]
    study = write(tmp_path, [trial(0, "running"), trial(1, "running")], ENDED)
    assert found(study) == FOUND
    assert study.best_params == {"hidden": 8, "sizes": "[1, 2]"}
    assert study.best_trial.distributions == {
        "hidden": IntDistribution(8, 32, step=8),
        "sizes": CategoricalDistribution(["[1]", "[1, 2]"]),
    }
    assert study.trials[2].user_attrs["error"] == "planted"


@pytest.mark.parametrize("kept", [0, 100, 30_000])
def test_a_file_that_is_cut_short_is_made_again(tmp_path, kept):
    write(tmp_path / "whole", ENDED)
    (tmp_path / "optuna.db").write_bytes((tmp_path / "whole/optuna.db").read_bytes()[:kept])
    assert found(write(tmp_path, ENDED)) == FOUND


def test_the_ledger_wins_and_a_file_that_agrees_is_left_alone(tmp_path):
    write(tmp_path, [replace(ENDED[0], history=[{"score": 9.0}])])
    assert found(write(tmp_path, ENDED)) == FOUND
    before = (tmp_path / "optuna.db").read_bytes()
    write(tmp_path, ENDED)
    assert (tmp_path / "optuna.db").read_bytes() == before
    assert found(write(tmp_path, ENDED[:1], stage_folder="other settings")) == FOUND[:1]
