import json
import re

import pytest

import leadsum
from orchestrator.study.scheduler import StageScheduler
from tests.clock import Clock

TINY = {"width": 4, "embedding": 2, "vocabulary": 20, "hidden": 4, "convolutions": 1, "epochs": 1}
SEARCH = {"model": "banditsum", "trials": 20, "params": {"lr": {"loguniform": [1e-3, 1e-2]}}}


def study(**systems):
    """A trial has six steps."""
    return {"name": "timed", "defaults": TINY, "systems": systems}


def trials(folder, stage):
    stages = json.loads((folder / "study.json").read_text())["stages"]
    return json.loads((folder / stages[stage] / "manifest.json").read_text())["result"]["trials"]


def steps(folder, stage):
    return [trial["history"][-1]["step"] for trial in trials(folder, stage)]


@pytest.fixture
def clock(monkeypatch):
    """A trial takes half an hour, which is thousands of times its estimate."""
    return Clock(monkeypatch, step_seconds=300)


@pytest.fixture(autouse=True)
def _only_training_takes_time(monkeypatch):
    monkeypatch.setattr("orchestrator.timing.budget.reserved_seconds", lambda *_: 0)
    monkeypatch.setattr("orchestrator.timing.budget.measure_contention", lambda: 1)


def test_searches_share_the_time_and_leave_enough_for_retraining(run, corpus, clock, tmp_path):
    began, retrained = clock.now, SEARCH | {"search": {"validation_documents": 20}}
    run(study(first=SEARCH, second=retrained), corpus, time="5h")
    assert 0.9 * 5 * 3600 <= clock.now - began <= 1.05 * 5 * 3600
    counts = [len(trials(tmp_path / "study", f"search/{name}")) for name in ("first", "second")]
    assert min(counts) >= 3
    assert steps(tmp_path / "study", "train/second")[0] >= 5


def test_min_trials_are_shortened_where_others_would_be_dropped(run, corpus, clock, tmp_path):
    run(study(one=SEARCH | {"search": {"min_trials": 4}}), corpus, time="1h")
    taken = steps(tmp_path / "study", "search/one")
    assert len(taken) == 4
    assert sum(taken) < 4 * 6


def test_the_same_time_again_trains_nothing_and_more_time_continues(run, corpus, clock, tmp_path):
    run(study(one=SEARCH), corpus, time="1h")
    before, ended = trials(tmp_path / "study", "search/one"), clock.now
    assert all(stage["cached"] for stage in run(study(one=SEARCH), corpus, time="1h")["stages"].values())
    assert clock.now == ended
    run(study(one=SEARCH), corpus, time="2h")
    after = trials(tmp_path / "study", "search/one")
    assert after[: len(before)] == before
    assert len(after) == len(before) + 4


def test_what_was_shortened_is_trained_in_full_once_there_is_time(run, corpus, clock, tmp_path):
    systems = study(one={"model": "banditsum", "seeds": 2})
    run(systems, corpus, time="30m")
    assert max(steps(tmp_path / "study", "search/one") + steps(tmp_path / "study", "train/one")) < 6
    run(systems, corpus)
    assert steps(tmp_path / "study", "search/one")[1:] == steps(tmp_path / "study", "train/one") == [6]


def test_ample_time_gives_the_results_of_no_limit(run, corpus, tmp_path):
    few = study(one=SEARCH | {"trials": 3})
    assert (
        run(few, corpus, tmp_path / "a", time="10h")["systems"] == run(few, corpus, tmp_path / "b")["systems"]
    )


def test_too_short_a_time_is_refused_with_one_that_is_accepted(run, corpus, tmp_path):
    few = study(one=SEARCH | {"trials": 1})
    with pytest.raises(leadsum.InputError, match="2s is too short") as refusal:
        run(few, corpus, time="2s")
    assert not (tmp_path / "study").exists()
    assert "one" in run(few, corpus, time=re.search(r"--time (\w+)", str(refusal.value))[1])["systems"]


def test_a_stopped_study_summarises_with_its_best_trial(run, corpus, tmp_path, monkeypatch, caplog):
    end = StageScheduler.end

    def end_and_stop(scheduler, job, result):
        end(scheduler, job, result)
        if job.number == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(StageScheduler, "end", end_and_stop)
        with pytest.raises(KeyboardInterrupt):
            run(study(one=SEARCH), corpus)
    text = [f"Sentence {number} says {'a lot ' * (number % 4)}more." for number in range(9)]
    early = leadsum.load_model(tmp_path / "study").summarize(text)
    assert "unfinished" in caplog.text
    run(study(one=SEARCH | {"trials": 3}), corpus)
    assert early == leadsum.load_model(tmp_path / "study/models/one").summarize(text)
