"""Studies on a cluster that starts with no worker, and is told nothing about them."""

import json
import signal

import pytest

from tests.integration.cluster.autoscaler import start_autoscaler
from tests.integration.faults.resumption import check_finished, check_optuna, noise
from tests.integration.faults.studies import RATE
from trainables.corpus.sample import sample_documents

TWO_TRIALS = {"model": "banditsum", "trials": 2, "params": RATE, "search": {"pruning": False}}


@pytest.mark.slow
def test_a_study_grows_the_cluster_and_lets_a_node_go_when_it_narrows(study):
    cluster = start_autoscaler(study, idle_seconds=10)
    study.describe(systems={"base": TWO_TRIALS}, assembly=None, concurrent_trials=None)
    study.hold("search/base", 1)
    driver = study.run("--address", cluster.address)
    study.held(driver, workers=2)
    assert len(cluster.workers()) == 2
    assert "Waiting for nodes with 1 × (1 CPU, 0 GPU): the cluster can give 0 CPU" in driver.stderr

    study.hold("search/base", 3, trial=0)
    driver.wait_for(lambda: len(cluster.workers()) == 1)
    study.release()
    driver.finish()
    check_finished(study, trials={"search/base": 2})
    assert noise(driver.stderr) == []
    assert "Warning" not in driver.stderr


@pytest.mark.slow
def test_a_two_worker_trial_gets_its_nodes_and_a_killed_one_is_replaced(study):
    cluster = start_autoscaler(study, most_workers=3, idle_seconds=60)
    study.describe(systems={"base": {"model": "banditsum"}}, assembly=None, resources={"workers": 2})
    study.hold("search/base", 3)
    driver = study.run("--address", cluster.address)
    cluster.kill_node_of(study.held(driver, workers=2)[1]["pid"])
    study.release()
    driver.finish()
    assert study.numbers("search/base", 0) == [0, 1, 2, 3, 2, 3, 4, 5]
    assert "is gone" in driver.stderr
    check_finished(study, trials={"search/base": 1})
    cluster.head.wait_for(lambda: not cluster.workers())


@pytest.mark.slow
def test_the_demo_grows_the_cluster_and_its_killed_driver_leaves_no_request(study):
    cluster = start_autoscaler(study, dashboard=True)
    command = ["run", "demo", "--out", study.out, "--address", cluster.address]
    driver = study.leadsum(*command)
    driver.wait_for(lambda: len(cluster.workers()) == 2 and driver.stderr.count(" scored ") >= 3)
    driver.wait_for(cluster.requests)
    driver.send(signal.SIGKILL)
    cluster.head.wait_for(lambda: not cluster.requests() and not cluster.workers())

    driver = study.leadsum(*command)
    driver.wait_for(lambda: len(cluster.workers()) == 2)
    driver.finish()
    check_demo(study)


@pytest.mark.slow
def test_the_demo_grows_the_cluster_as_a_job_and_prepares_its_corpus_there(study):
    cluster = start_autoscaler(study, dashboard=True)
    lines = (
        json.dumps({"id": d.id, "text": d.sentences, "summary": d.reference}) + "\n"
        for d in sample_documents(0, 120, 40, 40)
    )
    (corpus := study.folder / "corpus.jsonl").write_text("".join(lines))
    client = cluster.submit(study, "run", "demo", "--data", corpus, "--out", study.out)
    client.wait_for(lambda: len(cluster.workers()) == 2)
    log = client.finish().stdout
    assert log.index("Waiting for nodes") < log.index("prepare: done")
    assert "Cannot write" not in log
    check_demo(study)
    cluster.head.wait_for(lambda: not cluster.workers())


def check_demo(study):
    stages = study.storage.read_json("results.json")["stages"]
    assert not any(stage["failed"] for stage in stages.values())
    check_optuna(study, [name for name in stages if name.startswith("search/")])
