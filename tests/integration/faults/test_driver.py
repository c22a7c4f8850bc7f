"""A driver that is killed, interrupted or doubled."""

import itertools
import json
import random
import signal
import time

import pytest

from tests.integration.faults.resumption import Snapshot, check_finished, noise, tracked
from tests.integration.faults.studies import SMALL, STEPS
from tests.services import wait_until


def test_a_study_whose_driver_is_killed_resumes_from_its_last_checkpoint(study):
    """Without Ray, whose agents take a minute to notice. The slow tests below kill a driver on Ray."""
    study.describe(systems={"base": SMALL["systems"]["base"] | {"trials": 2}}, assembly=None)
    study.hold("search/base", 3, trial=1)
    driver = study.run("--in-process")
    study.held(driver)
    snapshot = stop(study, driver, signal.SIGKILL)

    study.release()
    study.run("--in-process").finish()
    assert study.numbers("search/base", 0) == [*range(STEPS)]
    assert study.numbers("search/base", 1) == [0, 1, 2, 3, 2, 3, 4, 5]
    snapshot.check()
    check_finished(study, trials={"search/base": 2})


@pytest.mark.slow
def test_a_study_outlives_sigkill_and_ctrl_c_and_has_one_driver(study):
    study.hold("search/base", 3, trial=1)
    driver = study.run()
    study.held(driver)
    assert json.loads(study.leadsum("status", study.out, "--json").finish().stdout)["state"] == "running"
    assert f"in use by process {driver.process.pid}" in study.run().finish(2).stderr
    first = stop(study, driver, signal.SIGKILL)

    study.hold("search/late", 5)
    driver = study.run()
    study.held(driver)
    second = stop(study, driver, signal.SIGINT, group=True)  # as a terminal sends it
    assert driver.finish(1).stderr.endswith("Stopped. The same command resumes the study.\n")
    assert noise(driver.stderr) == []
    assert "RUNNING" not in {run.info.status for run in tracked(study)[1]}

    study.release()
    study.run("--in-process").finish()
    assert study.numbers("search/base", 1) == [0, 1, 2, 3, 2, 3, 4, 5]
    assert study.numbers("search/late", 0) == [0, 1, 2, 3, 4, 5, 4, 5]
    first.check()
    second.check()
    check_finished(study)


@pytest.mark.slow
def test_signals_leave_no_train_worker_behind_and_fail_no_trial(study):
    for step, number, group in [
        (1, signal.SIGTERM, False),
        (3, signal.SIGTERM, True),
        (5, signal.SIGINT, True),
    ]:
        study.hold("search/base", step, trial=0)
        driver = study.run("--set", "resources.workers=2")
        study.held(driver, workers=2)
        stop(study, driver, number, group)
        assert noise(driver.finish(1).stderr) == []
    study.release()
    study.run("--in-process").finish()
    assert study.numbers("search/base", 0) == [0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5]
    check_finished(study)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [(), ("--in-process",)], ids=["on_ray", "in_process"])
def test_ten_kills_change_nothing(study, mode):
    rng, snapshots = random.Random(0), []
    moments = [*ten_moments(rng), {"stage": None, "step": None}]
    study.hold(**moments[0])
    for moment, following in itertools.pairwise(moments):
        driver = study.run(*mode)
        study.held(driver)
        driver.family()
        if moment["step"] != "end":  # let it run on, into a checkpoint or a ledger entry
            study.hold(**following)
            time.sleep(rng.uniform(0, 0.15))
        snapshots.append(stop(study, driver, signal.SIGKILL))
        study.hold(**following)
    study.run(*mode).finish()
    for snapshot in snapshots:
        snapshot.check()
    check_finished(study)

    results, study.out = study.storage.read_json("results.json"), str(study.folder / "unbroken")
    unbroken = json.loads(study.run("--in-process", "--json").finish().stdout)
    assert (results["chosen"], results["systems"]) == (unbroken["chosen"], unbroken["systems"])


def ten_moments(rng):
    def training(stage, trial):
        return {"stage": stage, "trial": trial, "step": rng.randrange(STEPS)}

    def ending(*stages):
        return [{"stage": stage, "step": "end"} for stage in stages]

    return [
        *ending("prepare"),
        training("search/base", 0),
        training("search/base", 2),
        *ending("search/base", "sweep"),
        training("search/late", 0),
        training("search/classifier", 1),
        *ending("assemble", "test", "report"),
    ]


def stop(study, driver, number, group=False):
    driver.send(number, group)
    wait_until(lambda: not driver.family(), 300)
    assert study.state == "interrupted"
    return Snapshot(study)
