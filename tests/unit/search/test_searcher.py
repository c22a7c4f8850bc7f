import math

import numpy as np

from orchestrator.search.ledger import Ledger, Trial
from orchestrator.search.searcher import OptunaSearcher
from orchestrator.storage import open_storage
from search_spaces.distributions import Distribution
from search_spaces.schema import Search
from search_spaces.spaces import Space

SPACE = Space(
    "banditsum",
    {
        "regularizer": Distribution(choice=["none", "kl"], start="kl"),
        "beta": Distribution(loguniform=[1e-4, 1], start=0.0095, when={"regularizer": "kl"}),
        "lr": Distribution(loguniform=[1e-5, 1]),
    },
)


def quality(sampled):
    return -abs(math.log10(sampled["lr"]) + 3)


def search(optimizer, numbers, rounds=8, quality=quality):
    trials = []
    for number in numbers:
        trial = Trial(number=number, sampled=optimizer.ask(number), params={}, seed=0, started=0)
        for step in range(1, rounds + 1):
            trial.history.append(
                {"score": quality(trial.sampled) + step / 100, "step": step, "steps": rounds}
            )
            if optimizer.should_stop(trial):
                break
        trial.state = "complete" if step == rounds else "pruned"
        optimizer.tell(trial)
        trials.append(trial)
    return trials


def test_the_first_trial_is_the_paper_s_and_a_condition_holds_in_all():
    trials = search(OptunaSearcher(SPACE, Search(), 0, []), range(20))
    assert trials[0].sampled | {"lr": 0} == {"regularizer": "kl", "beta": 0.0095, "lr": 0}
    assert {(t.sampled["regularizer"], "beta" in t.sampled) for t in trials} == {
        ("kl", True),
        ("none", False),
    }


def test_poor_trials_are_stopped_at_the_rungs_after_their_grace():
    trials = search(OptunaSearcher(SPACE, Search(grace=2), 0, []), range(20))
    assert {len(trial.history) for trial in trials} == {2, 4, 8}
    assert max(trials, key=lambda trial: quality(trial.sampled)).state == "complete"
    unpruned = search(OptunaSearcher(SPACE, Search(pruning=False), 0, []), range(20))
    assert {trial.state for trial in unpruned} == {"complete"}


def test_a_search_replayed_from_its_ledger_goes_on_as_it_would_have(tmp_path):
    unbroken = search(OptunaSearcher(SPACE, Search(), 3, []), range(16))
    ledger = Ledger(open_storage(tmp_path), "stage")
    for trial in unbroken[:9]:
        ledger.append(trial)
    assert search(OptunaSearcher(SPACE, Search(), 3, ledger.read()), range(9, 16)) == unbroken[9:]


def test_tpe_gathers_nearer_the_optimum_than_random_search():
    def late_quality(sampler):
        runs = (
            search(OptunaSearcher(SPACE, Search(sampler=sampler), seed, []), range(24)) for seed in range(4)
        )
        return np.mean([quality(trial.sampled) for trials in runs for trial in trials[12:]])

    assert late_quality("tpe") > late_quality("random") + 0.3


def test_a_grid_visits_each_cell_in_turn_with_the_start_values_first():
    given = {
        "hidden": Distribution(grid=[8, 16, 32], start=16),
        "lr": Distribution(uniform=[0.1, 1], start=0.5),
    }
    trials = search(OptunaSearcher(Space("banditsum", given), Search(), 0, []), range(6))
    assert [trial.sampled["hidden"] for trial in trials] == [16, 8, 32] * 2
    assert [trial.sampled["lr"] == 0.5 for trial in trials] == [True] * 3 + [False] * 3
    assert {trial.state for trial in trials} == {"complete"}
