"""`ray job submit` to a head that `ray start` has started, and drivers that join it."""

import json
import secrets
import shutil
import signal
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from leadsum import studies
from tests import CHECKOUT
from tests.integration.faults.processes import Program
from tests.integration.faults.resumption import Snapshot, check_finished, noise
from tests.integration.faults.studies import SMALL, small_study
from tests.services import free_ports

PACKAGES = ("leadsum", "orchestrator", "search_spaces", "trainables")
PORTS = ("port", "dashboard-port", "ray-client-server-port", "dashboard-agent-listen-port")


@dataclass
class Head:
    node: Program
    address: str
    url: str
    secrets: dict
    checkout: Path

    def job(self, study, verb, *arguments):
        study.env |= self.secrets
        study.env["RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES"] = ""  # so that numba's cache travels too
        return study.launch("ray", "job", verb, "--address", self.url, *arguments, cwd=self.checkout)

    def submit(self, study, *arguments):
        name = uuid.uuid4().hex
        options = ["--submission-id", name, "--runtime-env", "cluster/runtime-env.yaml"]
        return name, self.job(study, "submit", *options, "--", "python", "-m", "leadsum", "run", *arguments)

    def status(self, name):
        import requests

        headers = {"Authorization": f"Bearer {self.secrets['RAY_AUTH_TOKEN']}"}
        return requests.get(f"{self.url}/api/jobs/{name}", headers=headers, timeout=60).json()["status"]


@pytest.fixture(scope="module")
def head():
    if not Path("/proc/self/stat").exists():
        pytest.skip("finds processes through /proc")
    ports, token = free_ports(len(PORTS)), {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with small_study() as machine:
        checkout, url = machine.folder / "checkout", f"http://127.0.0.1:{ports[1]}"
        for name in (*PACKAGES, "cluster", "examples"):
            shutil.copytree(CHECKOUT / name, checkout / name, ignore=shutil.ignore_patterns("*.pyc"))
        machine.env |= token
        options = [f"--{name}={port}" for name, port in zip(PORTS, ports, strict=True)]
        options += ["--num-cpus=2", "--num-gpus=0", "--object-store-memory=200000000"]
        options += ["--min-worker-port=0", "--max-worker-port=0", "--include-dashboard=true"]
        node = machine.launch("ray", "start", "--head", "--block", *options, cwd=machine.folder)
        node.wait_for(lambda: "Ray runtime started" in node.stdout + node.stderr)
        yield Head(node, f"127.0.0.1:{ports[0]}", url, token, checkout)


def test_a_study_file_and_its_plugins_travel_and_a_stopped_job_resumes(study, head):
    shutil.copy(study.folder / "probe.py", head.checkout)
    own = {"own": {"model": "rouge_regressor", "params": {"encoder": "hashed_words"}}}
    settings = SMALL | {"plugins": ["probe.py", "examples/plugin.py"], "systems": own, "assembly": None}
    (head.checkout / "mine.yaml").write_text(yaml.safe_dump(settings))
    study.hold("search/own", 3)
    name, client = head.submit(study, "mine.yaml", "--out", study.out)
    study.held(client)
    head.job(study, "stop", name).finish()
    assert (head.status(name), study.state) == ("STOPPED", "interrupted")

    study.release()
    name, client = head.submit(study, "mine.yaml", "--out", study.out)
    client.finish()
    assert head.status(name) == "SUCCEEDED"
    assert study.numbers("search/own", 0) == [0, 1, 2, 3, 2, 3, 4, 5]
    check_finished(study, trials={"search/own": 1})
    progress = client.stdout[client.stdout.index("Study small") : client.stdout.index("report: done")]
    assert noise(progress) == []
    assert "\x1b" not in progress


def test_a_relative_out_fails_the_job(study, head):
    name, client = head.submit(study, "demo", "--out", "runs/demo")
    assert "give --out as an absolute path" in client.finish(1).stdout
    assert head.status(name) == "FAILED"


def test_a_joined_cluster_refuses_what_it_can_never_give(study, head):
    study.env |= head.secrets
    study.describe(resources={"gpus_per_worker": 0.5})
    refused = study.run("--address", head.address, "--set", "cluster.wait_minutes=0").finish(2)
    assert "the cluster can give 2 CPU and 0 GPU" in refused.stderr
    assert not Path(study.out).exists()

    told = study.run("--address", head.address, "--set", "cluster.wait_minutes=0.05").finish(2).stderr
    assert "Waiting for nodes with 1 × (1 CPU, 0.5 GPU): the cluster can give 2 CPU and 0 GPU" in told
    assert told.splitlines()[-1].startswith("Error: The study has waited 3 s for nodes with")


def test_another_version_of_ray_is_refused(study, head):
    study.env |= head.secrets
    program = "import ray; ray.__version__ = '2.0.0'; from leadsum.cli import main; main()"
    arguments = ["run", study.file, "--out", study.out, "--address", head.address]
    message = study.launch(sys.executable, "-c", program, *arguments).finish(2).stderr.splitlines()[-1]
    assert message.startswith("Error: Ray and Python must have the cluster's versions.")
    assert "Ray: 2.0.0" in message


@pytest.mark.slow
def test_a_study_waits_behind_another_with_no_limit_and_says_so(study, head):
    study.env |= head.secrets
    study.describe(systems={"base": {"model": "banditsum"}}, assembly=None, cluster={"wait_minutes": 0.01})
    study.hold("search/base", 3)
    first = study.run("--address", head.address, "--set", "resources.cpus_per_worker=2")
    study.held(first)
    study.out = str(study.folder / "second")
    second = study.run("--address", head.address)
    second.wait_for(lambda: "other work is using the cluster" in second.stderr)
    second.wait_for(lambda: "waiting" in studies.status(study.out))
    shown = study.leadsum("status", study.out).finish().stdout
    assert "Waiting for 1 × (1 CPU, 0 GPU): other work is using the cluster" in shown
    assert "left" not in shown
    study.release()
    first.finish()
    second.finish()
    assert "waiting" not in studies.status(study.out)


@pytest.mark.slow
def test_a_failing_study_fails_the_job(study, head):
    study.describe(systems={"faulty": {"model": "banditsum", "params": {"lr": 1e30}}}, assembly=None)
    name, client = head.submit(study, study.file, "--out", study.out)
    assert "Every trial of search/faulty failed" in client.finish(1).stdout
    assert (head.status(name), study.state) == ("FAILED", "failed")


@pytest.mark.slow
def test_a_killed_driver_gives_its_train_workers_back_to_the_cluster(study, head):
    study.env |= head.secrets
    study.hold("search/base", 3, trial=0)
    driver = study.run("--address", head.address, "--set", "resources.workers=2")
    workers = study.held(driver, workers=2)
    driver.send(signal.SIGKILL)
    head.node.wait_for(lambda: not head.node.family() & {worker["pid"] for worker in workers})
    study.release()
    snapshot = Snapshot(study)
    study.run("--address", head.address).finish()
    snapshot.check()
    check_finished(study)


@pytest.mark.slow
def test_the_demo_succeeds_as_a_job(study, head):
    name, client = head.submit(study, "demo", "--out", study.out)
    client.finish()
    assert head.status(name) == "SUCCEEDED"
    results = json.loads(Path(study.out, "results.json").read_text())
    assert not any(stage["failed"] for stage in results["stages"].values())
    assert Path(study.out, "models", results["recommended"]).is_dir()
    assert not list(head.checkout.parent.glob("home/tmp/ray/session_2*/runtime_resources/**/results.json"))
