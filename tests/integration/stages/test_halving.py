"""Portfolios, successive halving and patience, with the scheduler's jobs answered by a known objective."""

import logging
import math
import sqlite3
from contextlib import closing

import pytest

from orchestrator.stages.jobs import JobResult
from orchestrator.stages.training import TrainingJob
from orchestrator.study.scheduler import InProcessExecutor, StageScheduler
from tests.clock import Clock
from tests.integration.stages.material import computed
from tests.integration.stages.test_time import TINY, trials

LR = {"lr": {"loguniform": [1e-4, 1e-2]}}
RUNGS = [{"documents": 16, "validation_documents": 10}, {"documents": 32, "validation_documents": 10}]


def study(**system):
    """A full trial has six steps, and those of the rungs have one and two."""
    return {
        "name": "halving",
        "defaults": TINY,
        "systems": {"s": {"model": "banditsum", "params": LR} | system},
    }


def quality(lr):
    return -abs(math.log10(lr) + 3)


@pytest.fixture
def schedule(run, corpus, monkeypatch):
    """Runs a search on so many workers, without training. Gives the stage and rate of each job, by start."""

    def schedule(system, workers=1, dying_at=None):
        started = []

        def execute(_, scheduler: StageScheduler):
            running: list[TrainingJob] = []
            while scheduler.needs_workers:
                while len(running) < workers and (job := scheduler.next_job(lambda wanted: wanted)):
                    running.append(job)
                    started.append((job.stage.removesuffix("/s"), job.params["lr"]))
                    if len(started) == dying_at:
                        raise KeyboardInterrupt
                job = running.pop(0)
                job.context.write(f"{job.location}/rounds/1/model/model.json", b"{}")
                scheduler.observe(job, [{"score": quality(job.params["lr"]), "step": 1, "steps": 1}])
                scheduler.end(job, JobResult())
                scheduler.advance()

        monkeypatch.setattr(InProcessExecutor, "execute", execute)
        try:
            run(study(**system), corpus, until="search/s")
        except KeyboardInterrupt:
            assert dying_at
        return started

    return schedule


def rates(started, stage):
    return [lr for name, lr in started if name == stage]


HALVING = {"trials": 2, "portfolio": [{"lr": 1e-2}, {"lr": 2e-4}], "search": {"rungs": RUNGS}}


def test_the_best_third_is_promoted_and_the_first_entry_is_trained_in_full_however_poor(schedule):
    started = schedule(HALVING)
    first = rates(started, "rung1")
    ranked = sorted(first, key=quality, reverse=True)
    assert (first[:2], len(set(first))) == ([1e-2, 2e-4], 18)
    assert rates(started, "rung2") == ranked[:6]
    assert rates(started, "search") == [1e-2, ranked[0]]
    assert schedule(HALVING) == []
    more = schedule(HALVING | {"trials": 3})
    assert [len(rates(more, stage)) for stage in ("rung1", "rung2", "search")] == [9, 3, 1]


@pytest.mark.parametrize("dying_at", [5, 21, 26])
def test_a_killed_search_goes_on_as_it_would_have(schedule, dying_at):
    before, after = schedule(HALVING, dying_at=dying_at), schedule(HALVING)
    assert before[-1] == after[0]
    started = before + after[1:]
    ranked = sorted(rates(started, "rung1"), key=quality, reverse=True)
    assert (len(ranked), rates(started, "rung2"), rates(started, "search")) == (
        18,
        ranked[:6],
        [1e-2, ranked[0]],
    )


def test_free_workers_start_the_first_entry_at_once_and_promote_early(schedule):
    started = schedule(HALVING, workers=8)
    stages = [stage for stage, _ in started]
    assert started[4] == ("search", 1e-2)  # after the sampler's first wave, with nothing ended
    assert "rung1" in stages[stages.index("rung2") :]
    assert max(rates(started, "rung1"), key=quality) in rates(started, "search")


def test_a_rung_screens_each_setting_of_a_small_space_once(schedule):
    small = {"params": {"lr": {"choice": [1e-2, 1e-3, 1e-4], "start": 1e-2}}, "search": {"rungs": RUNGS[:1]}}
    started = schedule(small)
    assert (sorted(rates(started, "rung1")), rates(started, "search")) == ([1e-4, 1e-3, 1e-2], [1e-2, 1e-3])


def test_a_new_entry_extends_a_finished_search(schedule):
    assert rates(schedule({"portfolio": [{"lr": 2e-3}, {"lr": 5e-3}]}), "search") == [2e-3, 5e-3]
    assert rates(schedule({"portfolio": [{"lr": 2e-3}, {"lr": 1e-3}]}), "search") == [1e-3]


def test_rungs_get_a_third_of_the_time_and_more_time_continues_them(run, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.timing.budget.reserved_seconds", lambda *_: 0)
    clock, folder = Clock(monkeypatch, step_seconds=300), tmp_path / "study"
    began, counts = clock.now, []
    for hours in (3, 4):
        run(study(trials=20, search={"rungs": RUNGS}), corpus, time=f"{hours}h")
        counts.append([len(trials(folder, f"{stage}/s")) for stage in ("rung1", "rung2", "search")])
        first, second, full = counts[-1]
        assert 0.2 <= (first + 2 * second) / (first + 2 * second + 6 * full) <= 0.4
    assert all(0 < before < after for before, after in zip(*counts, strict=True))
    assert 0.85 * 7 * 3600 <= clock.now - began <= 1.02 * 7 * 3600
    assert not list(folder.glob("stages/rung*/s/*/trials/*"))
    with closing(sqlite3.connect(folder / "optuna.db")) as database:
        assert len(database.execute("SELECT * FROM studies").fetchall()) == 3


def test_a_setting_too_costly_for_the_time_waits_for_a_longer_run(run, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.timing.budget.reserved_seconds", lambda *_: 0)
    Clock(monkeypatch, step_seconds=300)
    entries = [{"epochs": epochs} for epochs in (1, 12, 2)]
    costly = study(params={"epochs": {"choice": [1, 2, 12]}, "validations": 1}, portfolio=entries)
    for time, steps in (("100m", [6, 12]), ("10h", [6, 12, 72])):
        run(costly, corpus, time=time)
        assert [trial["history"][-1]["step"] for trial in trials(tmp_path / "study", "search/s")] == steps


def test_a_search_that_stops_improving_ends_for_good_and_says_so(run, corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO, "leadsum")
    flat = {"params": {"lr": {"loguniform": [1e-9, 1e-8]}}, "trials": 3}
    search = {"patience": 1, "rungs": RUNGS[:1]}
    results = run(study(**flat, search=search), corpus, time="1h")
    assert results["stages"]["search/s"]["trials"] == 2
    assert any("More time is unlikely to help s" in warning for warning in results["warnings"])
    assert "early, since every search" in caplog.text
    assert not computed(run(study(**flat | {"trials": 9}, search=search), corpus, time="9h"))
    results = run(study(**flat, search=search | {"patience": 5}), corpus)
    assert results["stages"]["search/s"]["trials"] == 3
    assert not any("More time" in warning for warning in results["warnings"])


def test_a_gain_within_the_standard_error_is_no_improvement(run, corpus, tmp_path, monkeypatch):
    """The second setting trains and the first does not, so only the noise can end the search."""
    system = {"params": {"lr": {"choice": [1e-9, 1e-2, 2e-2]}}, "search": {"patience": 1}, "trials": 3}
    system["portfolio"] = [{"lr": 1e-9}, {"lr": 1e-2}]
    run(study(**system), corpus, tmp_path / "a")
    first, second, _ = trials(tmp_path / "a", "search/s")
    gain = second["history"][-1]["score"] - first["history"][-1]["score"]
    assert 0 < second["noise"] < gain
    monkeypatch.setattr("orchestrator.stages.search._SearchRun._standard_error", lambda *_: gain + 0.01)
    assert run(study(**system), corpus, tmp_path / "b")["stages"]["search/s"]["trials"] == 2
