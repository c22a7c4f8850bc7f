"""Sharing out time among several workers, against cases worked by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from orchestrator.search.ledger import Trial
from orchestrator.stages.costs import Sizes
from orchestrator.study.plan import build_plan
from orchestrator.timing.budget import TimeBudget, TrialAllocator
from orchestrator.timing.estimates import (
    Load,
    MeasuredCosts,
    check_time,
    least_seconds,
    makespan,
    rough_sizes,
)
from orchestrator.tracking.progress import StageState
from search_spaces.loading import load_study
from trainables.corpus.readers import read_corpus

NEWS = Sizes(40_000, 400, 400, np.array([30]), 600, 46, 3)
SEARCH = {"model": "coverage", "trials": 50}


def start(**systems):
    """The allocator of a study whose corpus is prepared, its stages, and the seconds of a whole trial."""
    plan = build_plan(load_study({"name": "shared", "systems": systems}))
    progress = {stage.name: StageState(name=stage.name) for stage in plan.stages}
    progress["prepare"].share_done = 1
    measured = MeasuredCosts(plan.stages, plan.costs(NEWS), progress)
    allocator = TrialAllocator(plan.stages, plan.costs(NEWS), progress, measured)
    return allocator, {stage.name: stage for stage in plan.stages}, measured.trials["search/a"].whole


def test_the_makespan_is_the_longer_of_the_chain_and_the_shared_work():
    _, stages, _ = start(a=SEARCH | {"seeds": 2}, b=SEARCH)
    loads = {"search/a": Load([10]), "train/a": Load(jobs=2, each=20), "search/b": Load(jobs=1, each=30)}
    assert [makespan([*stages.values()], loads, slots) for slots in (1, 2, 8)] == [80, 40, 30]


def test_a_search_leaves_its_retraining_half_of_a_short_time():
    allocator, stages, whole = start(a=SEARCH | {"search": {"validation_documents": 400}})
    assert allocator.allowance(stages["search/a"], False, 0, whole, 8) == pytest.approx(whole / 2, rel=0.01)


@pytest.mark.parametrize(("slots", "is_begun"), [(1, False), (2, True)])
def test_a_core_that_would_idle_gets_a_trial_as_short_as_the_first(slots, is_begun):
    allocator, stages, whole = start(a=SEARCH)
    allocator.begin(stages["search/a"], 0, 0, whole / 4)
    expected = pytest.approx(whole / 4, rel=0.01) if is_begun else None
    assert allocator.allowance(stages["search/a"], True, 0, whole / 4, slots) == expected


def test_a_trial_that_runs_to_the_end_does_not_starve_one_that_is_needed():
    allocator, stages, whole = start(a=SEARCH, b=SEARCH)
    allocator.begin(stages["search/a"], 0, 0, whole)
    assert allocator.allowance(stages["search/b"], False, 0, 0.9 * whole, 2) == pytest.approx(
        0.9 * whole, rel=0.01
    )


@pytest.mark.parametrize(("state", "may_win"), [("running", True), ("failed", False)])
def test_time_is_set_aside_to_test_a_slow_model_that_is_still_in_training(state, may_win):
    system = SEARCH | {"params": {"word_width": {"choice": [8, 512], "start": 8}}}
    plan = build_plan(load_study({"name": "slow", "systems": {"a": system}}))
    progress = {stage.name: StageState(name=stage.name) for stage in plan.stages}
    measured = MeasuredCosts(plan.stages, plan.costs(NEWS), progress)
    before = measured.predict_seconds()["a"]
    wide = Trial(number=0, sampled={"word_width": 512}, params={}, seed=0, started=0, state=state)
    progress["search/a"].trials = [wide]
    measured.update({})
    assert (measured.predict_seconds()["a"] > 3 * before) == may_win


class SharedCore:
    """The clocks of a process that gets one in `programs` of a core's time slices."""

    def __init__(self, programs):
        self.programs, self.used = programs, 0

    def process_time(self):
        self.used += 1e-4
        return self.used

    def time(self):
        return self.programs * self.used

    perf_counter = time


def first_limit(monkeypatch, programs, history=None, model="banditsum", workers=1):
    """The limit of a trial that could use the whole of five minutes."""
    clock = SharedCore(programs)
    monkeypatch.setattr("orchestrator.timing.estimates.time", clock)
    monkeypatch.setattr("orchestrator.timing.budget.time", clock)
    system = {"model": model, "trials": 2, "resources": {"workers": workers}}
    plan = build_plan(load_study({"name": "busy", "systems": {"a": system}}))
    progress = {stage.name: StageState(name=stage.name) for stage in plan.stages}
    progress["prepare"].share_done = 1
    progress["search/a"].trials = [
        Trial(number=0, sampled={}, params={}, seed=0, started=0, history=history or [])
    ]
    budget = TimeBudget(plan.stages, plan.costs(NEWS), progress, 300, lambda: workers)
    return budget.limit_of_next(plan.stages[1], SimpleNamespace(is_optional=False, upcoming=None))


def test_a_busy_machine_sets_more_time_aside_before_any_trial_has_reported(monkeypatch):
    idle, busy = (first_limit(monkeypatch, programs) for programs in (1, 3))
    assert idle.deadline > 260
    assert busy.step_seconds == pytest.approx(3 * idle.step_seconds, rel=0.01)
    assert busy.final_stages_seconds == pytest.approx(3 * idle.final_stages_seconds, rel=0.01)
    assert 300 - busy.deadline == pytest.approx(3 * (300 - idle.deadline), rel=0.02)


@pytest.mark.parametrize(("model", "calibrates"), [("banditsum", False), ("coverage", True)])
def test_workers_share_the_steps_and_the_predictions_but_not_the_calibration(monkeypatch, model, calibrates):
    one, two = (first_limit(monkeypatch, 1, model=model, workers=workers) for workers in (1, 2))
    assert two.step_seconds == pytest.approx(one.step_seconds / 2, rel=0.01)
    assert (two.validation_steps > 1.1 * one.validation_steps) == calibrates


@pytest.mark.parametrize("programs", [1, 3])
def test_fast_trials_take_no_time_from_the_report(monkeypatch, programs):
    fast = [{"step": 10, "steps": 10, "seconds": 0.2, "train_seconds": 0.1}]
    before, after = (first_limit(monkeypatch, programs, history) for history in (None, fast))
    assert after.step_seconds < before.step_seconds / 100
    assert after.final_stages_seconds > 0.8 * before.final_stages_seconds


@pytest.mark.parametrize(("programs", "is_warned"), [(1, False), (2, False), (4, True)])
def test_a_time_that_only_an_idle_machine_could_keep_gets_a_warning(monkeypatch, caplog, programs, is_warned):
    monkeypatch.setattr("orchestrator.timing.estimates.time", SharedCore(programs))
    plan = build_plan(load_study("demo"))
    seconds = round(3 * least_seconds(plan.stages, plan.costs(NEWS), 2, False))
    plan = build_plan(load_study("demo", {"time": f"{seconds}s"}))
    check_time(plan.stages, plan.costs(NEWS), 2, False)
    assert ("25% of a core" in caplog.text) == bool(caplog.text) == is_warned


def test_guessing_the_size_of_a_corpus_leaves_its_warnings_to_preparing(tmp_path, caplog):
    rows = "".join(f"Café number {n} opened. It was crowded à midi.,A café opened.\n" for n in range(30))
    (path := tmp_path / "news.csv").write_bytes(f"text,summary\n{rows}".encode("cp1252"))
    rough_sizes(load_study("demo"), str(path))
    assert not caplog.messages
    list(read_corpus(path))
    assert "which is a guess" in caplog.text


def test_a_costly_trial_is_priced_by_its_own_settings_and_says_nothing_against_the_machine():
    system = SEARCH | {"params": {"epochs": {"choice": [1, 8]}}, "seeds": 2}
    plan = build_plan(load_study({"name": "mixed", "systems": {"a": system}}))
    progress = {stage.name: StageState(name=stage.name) for stage in plan.stages}
    measured = MeasuredCosts(plan.stages, plan.costs(NEWS), progress)
    short = measured.trials["search/a"]
    last = {"score": 1, "step": 1, "steps": 1, "train_seconds": 8 * short.training}
    history = [last | {"seconds": last["train_seconds"] + short.validation}]
    long = Trial(
        number=0, sampled={"epochs": 8}, params={}, seed=0, started=0, history=history, state="complete"
    )
    progress["search/a"].trials = [long]
    measured.update({"search/a": {"epochs": 1}})
    assert measured.slowdown == pytest.approx(1)
    assert measured.trials["search/a"].training == pytest.approx(short.training)
    assert measured.trials["train/a"].training == pytest.approx(8 * short.training)
