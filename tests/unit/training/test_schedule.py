from dataclasses import replace

import pytest

from tests.bench import finish
from tests.clock import READERS, Clock
from tests.unit.training.test_trainer import stop_after, untimed
from trainables.training.schedule import Schedule, TimeLimit


@pytest.fixture
def start(bench, monkeypatch):
    """60 steps of a second each, in three rounds."""
    clock = Clock(monkeypatch, 1, READERS[:2])
    train, validation = bench.data("banditsum")[0].sample(20), bench.data("banditsum")[1].sample(2)

    def start(seconds, validation_steps=0, folder=None):
        loop = bench.loop("banditsum", train, validation, folder, batch_size=1, epochs=3)
        limit = None if seconds is None else TimeLimit(clock.now + seconds, validation_steps)
        return replace(loop, time_limit=limit)

    start.clock = clock
    return start


def test_enough_time_changes_nothing(start):
    assert untimed(finish(start(61))) == untimed(finish(start(None)))


def test_a_late_trial_is_shortened_and_its_rate_still_decays(start):
    history = finish(start(30))
    assert [(h["step"], h["steps"], h["planned_steps"]) for h in history] == [
        (n, 30, 60) for n in (10, 20, 30)
    ]
    assert start.clock.rates[-1] == pytest.approx(1 / (0.9 * 30))


def test_costly_validations_are_dropped_but_for_the_last_which_is_provided_for(start):
    assert [(h["step"], h["steps"]) for h in finish(start(30, validation_steps=8))] == [(22, 22)]


def test_a_trial_that_starts_too_late_still_trains_a_little(start):
    assert [h["step"] for h in finish(start(-5))] == [3]


def test_slow_first_steps_do_not_end_a_trial(monkeypatch):
    clock = Clock(monkeypatch, 0, READERS[:1])
    schedule = Schedule([100], 1, TimeLimit(clock.now + 100, validation_steps=20))
    for step, seconds in enumerate([1, 6, *[0.5] * 50], 1):
        clock.now += seconds
        schedule.record(1, seconds)
        schedule.replan(step, [])
        assert schedule.total > step
    assert schedule.total == 100


def test_a_slow_machine_leaves_more_time_for_the_stages_that_follow(monkeypatch):
    now = Clock(monkeypatch, 0, READERS[:1]).now
    limit = TimeLimit(now + 80, run_ends=now + 100, final_stages_seconds=20, step_seconds=1)
    assert [limit.seconds_left(seconds) for seconds in (0.5, 1, 1.5, 50)] == [80, 80, 70, 60]


def test_a_model_far_slower_than_estimated_leaves_the_time_to_test_it(monkeypatch):
    now = Clock(monkeypatch, 0, READERS[:1]).now
    limit = TimeLimit(now + 80, run_ends=now + 100, final_stages_seconds=20, testing_seconds=15)
    assert [limit.seconds_left(seconds) for seconds in (1, 2, 4)] == [80, 60, 100 - 4 * 15 - 2 * 5]


def test_a_shortened_trial_that_is_resumed_with_more_time_takes_every_step(start, tmp_path):
    stop_after(start(30, folder=tmp_path), 1)
    history = finish(start(None, folder=tmp_path))
    assert [h["step"] for h in history] == [10, 40, 60]
    assert "planned_steps" not in history[-1]
