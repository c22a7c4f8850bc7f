"""Trials on several workers, under Ray Train, and workers that die."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from ray import train

from tests.integration.faults.resumption import check_finished, noise, tracked
from tests.integration.faults.studies import RATE, STEPS, TRIALS
from tests.services import wait_until

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")


def test_a_trial_that_may_take_several_workers_is_a_run_of_ray_train(study):
    five = {"five": {"model": "banditsum", "documents": 5}}  # every second batch leaves a worker idle
    study.describe(systems=five, assembly=None, resources={"max_workers": 2})
    study.hold("search/five", 4)
    del study.env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]  # which a user has not set
    study.env["GLOO_SOCKET_IFNAME"] = "for-a-cluster"
    program = "import ray; from leadsum.cli import main; main()"  # Ray has read its settings by then
    driver = study.launch(sys.executable, "-c", program, "run", study.file, "--out", study.out)
    study.held(driver, workers=2)
    assert driver.listening_addresses() - {"::1"} == {"127.0.0.1"}
    (run,) = Path(study.out).glob("stages/search/five/*/trials/0/checkpoints")
    reported = train.Result.from_path(run)
    study.release()
    driver.finish()
    check_finished(study, trials={"search/five": 1})
    assert reported.metrics == study.trials("search/five")[0]["history"][1]
    assert reported.checkpoint.path == str(run / "2")
    assert [len(study.steps(rank=rank)) for rank in (0, 1)] == [STEPS, STEPS]
    assert noise(driver.stderr) == []
    wait_until(lambda: not driver.family())


@pytest.mark.slow
def test_two_workers_train_a_whole_study(study):
    driver = study.run("--set", "resources.workers=2").finish()
    check_finished(study)
    for stage in TRIALS:
        assert len(study.steps(stage=stage, trial=0, rank=0)) == STEPS
        assert len(study.steps(stage=stage, trial=0, rank=1)) == STEPS
    assert noise(driver.stderr) == []


@pytest.mark.slow
def test_a_poor_a_crashing_and_a_nan_trial_end_alone_and_a_killed_worker_is_replaced(study):
    faulty = {"model": "banditsum", "trials": 5, "params": RATE, "search": {"grace": 1}}
    study.describe(systems={"faulty": faulty}, assembly=None, resources={"workers": 2})
    study.hold("search/faulty", 3, trial=0)
    driver = study.run("--until", "assemble")
    os.kill(study.held(driver, workers=2)[1]["pid"], signal.SIGKILL)
    study.release()
    driver.finish()
    trials = study.trials("search/faulty")
    assert study.numbers("search/faulty", 0) == [0, 1, 2, 3, 2, 3, 4, 5]
    assert study.numbers("search/faulty", 1) == [0, 1]
    assert [trial["state"] for trial in trials[:4]] == ["complete", "pruned", "failed", "failed"]
    assert trials[2]["error"] == "ZeroDivisionError: planted"
    assert "gradient is nan" in trials[3]["error"]
    assert trials[4]["state"] in ("complete", "pruned")
    statuses = [run.info.status for run in tracked(study)[1] if run.data.tags["kind"] == "trial"]
    wanted = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
    assert sorted(statuses) == sorted(wanted[trial["state"]] for trial in trials)
    assert noise(driver.stderr) == []


@pytest.mark.slow
def test_a_killed_actor_is_replaced_and_one_that_keeps_dying_fails_its_trial_alone(study):
    study.describe(assembly=None)
    study.hold("search/base", 3, trial=0)
    driver = study.run("--until", "assemble", "--json")
    for _ in range(4):
        (actor,) = study.held(driver)
        os.kill(actor["pid"], signal.SIGKILL)
        study.hold("search/base", 3, trial=1)
    driver.finish()
    trials = study.trials("search/base")
    assert study.numbers("search/base", 0) == [0, 1, 2, 3, 2, 3, 4, 5]
    assert [trial["state"] for trial in trials] == ["complete", "failed", "complete", "complete"]
    assert json.loads(driver.stdout)["stages"]["search/base"]["failed"] == 1
    assert "died 3 times" in trials[1]["error"]
    assert noise(driver.stderr) == []
