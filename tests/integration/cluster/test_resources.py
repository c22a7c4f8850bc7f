"""What trials ask of Ray, and how many fit. No GPU is used."""

import json
import os
import sys

import pytest
import ray
import torch
from ray import train, tune

from orchestrator.ray import connection
from orchestrator.ray.jobs import bundle, scaling
from orchestrator.study.hardware import Node, can_place, check_fit, gpu_faults, grant
from search_spaces.loading import load_study
from search_spaces.schema import Resources
from trainables.devices import check_device, resolve_device
from trainables.errors import InputError

CPU_HEAD, GPU_WORKERS = Node(cpus=8, gpus=0), Node(cpus=8, gpus=1, count=4)


def fit(nodes, **resources):
    check_fit(load_study("demo", {f"resources.{n}": v for n, v in resources.items()}), nodes, "the cluster")


@pytest.mark.parametrize(("share", "trials"), [(1, 2), (0.5, 4), (1 / 3, 6), (0.3, 6), (0.1, 20)])
def test_fractions_share_each_gpu(share, trials):
    wanted, nodes = Resources(gpus_per_worker=share), [Node(cpus=32, gpus=2)]
    assert nodes[0].workers(wanted) == trials
    assert can_place(nodes, wanted, [wanted] * (trials - 1))
    assert not can_place(nodes, wanted, [wanted] * trials)
    assert tune.PlacementGroupFactory([bundle(wanted)]).required_resources == {"CPU": 1, "GPU": share}


def test_train_is_asked_for_the_gpus_and_tune_for_none():
    wanted = Resources(workers=4, cpus_per_worker=2, gpus_per_worker=1, spread=True)
    config = train.ScalingConfig(**scaling(wanted))
    assert (config.total_resources, config.placement_strategy) == ({"CPU": 8, "GPU": 4}, "STRICT_SPREAD")
    assert bundle(wanted).keys() == {"memory"}


@pytest.mark.parametrize(
    ("most", "too_much"),
    [
        ({"workers": 4, "gpus_per_worker": 1}, {"workers": 5}),
        ({"workers": 5, "spread": True}, {"workers": 6}),
        ({"cpus_per_worker": 8}, {"cpus_per_worker": 9}),
    ],
)
def test_what_no_node_could_ever_hold_is_refused(most, too_much):
    fit([CPU_HEAD, GPU_WORKERS], **most)
    with pytest.raises(InputError, match="the cluster can give 40 CPU and 4 GPU"):
        fit([CPU_HEAD, GPU_WORKERS], **most | too_much)


@pytest.mark.parametrize(
    ("gpus", "busy", "workers"), [(0, 0, None), (1, 0, 1), (3, 0, 3), (8, 0, 4), (8, 6, 2), (8, 7, None)]
)
def test_the_transformers_of_the_papers_take_the_gpus_that_there_are(gpus, busy, workers):
    thesis, ranking = load_study("thesis"), load_study("ranking")
    nodes, lstm = [CPU_HEAD, Node(cpus=8, gpus=1, count=gpus)], thesis.resources_of("banditsum")
    wanted = [ranking.resources_of(name) for name in ranking.trained()]
    for name, system in thesis.trained().items():
        if system.params["encoder"] == "transformer":
            wanted.append(thesis.resources_of(name))
    for resources in wanted:
        granted = grant(nodes, resources, [lstm] * busy)
        assert (granted and granted.workers) == workers
    assert lstm.most_workers == 1


def test_the_workers_of_one_trial_cannot_share_a_gpu():
    with pytest.raises(InputError, match="cannot share a GPU"):
        fit([GPU_WORKERS], workers=2, gpus_per_worker=0.5)


def test_this_machine_refuses_before_anything_is_written(study):
    refused = study.run("--set", "resources.workers=9999").finish(2)
    assert refused.stderr.startswith("Error: A trial of base needs 9999 ×")
    assert not (study.folder / "out").exists()


@pytest.fixture
def gpu_that_is_only_counted(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("needs a machine on which CUDA fails")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    gpu_faults.cache_clear()
    yield
    gpu_faults.cache_clear()


@pytest.mark.usefixtures("gpu_that_is_only_counted")
def test_a_study_goes_on_without_a_gpu_that_cannot_compute_unless_it_needs_it(caplog, monkeypatch):
    monkeypatch.setattr(torch, "ones", None)  # the driver itself must not try
    assert Node.local().gpus == 0
    fit([Node.local()], gpus_per_worker=0)
    (warning,) = caplog.messages
    assert "cuda:0 cannot be used" in warning
    assert "CUDA" in warning or "NVIDIA" in warning
    with pytest.raises(InputError, match=r"0 GPU in all.*cuda:0 cannot be used"):
        fit([Node.local()], gpus_per_worker=1)


@pytest.mark.usefixtures("gpu_that_is_only_counted")
def test_a_model_runs_on_the_cpu_in_place_of_such_a_gpu_unless_it_is_named(caplog):
    assert resolve_device(None) == "cpu"
    assert "cuda cannot be used" in caplog.text
    with pytest.raises(InputError, match="cuda:0 cannot be used"):
        check_device("cuda:0")


@pytest.mark.parametrize(
    ("visible", "faults", "given"),
    [("", ("old",), (0, "")), ("", ("old", None), (1, "1")), ("5,3,4", (None, "old", None), (2, "5,4"))],
)
def test_a_local_ray_gets_only_the_gpus_that_work(monkeypatch, visible, faults, given):
    def init(address, num_gpus, **options):
        started.append((num_gpus, os.environ["CUDA_VISIBLE_DEVICES"]))

    started = []
    monkeypatch.setattr(os, "environ", dict(os.environ, CUDA_VISIBLE_DEVICES=visible))
    monkeypatch.setattr(connection, "gpu_faults", lambda: faults)
    monkeypatch.setattr(ray, "init", init)
    connection.connect(connection.LOCAL)
    assert started == [given]


# A plug-in by which each job notes the GPUs that it sees, and then runs on the CPU.
WATCHING = """
import json, os
from dataclasses import replace
from orchestrator.stages.jobs import Job

def set_up(job, original=getattr(Job._set_up, "original", Job._set_up)):
    with open({seen!r}, "a") as file:
        print(json.dumps([job.stage, os.environ["CUDA_VISIBLE_DEVICES"]]), file=file)
    return original(replace(job, resources=job.resources.model_copy(update={{"gpus_per_worker": 0}})))

set_up.original, Job._set_up = set_up.__defaults__[0], set_up
"""
WITH_TWO_GPUS = """
import os, sys, leadsum, ray
from orchestrator.ray.executor import RayExecutor
from search_spaces.loading import load_study

ray.init(num_cpus=2, num_gpus=2, include_dashboard=False, object_store_memory=200 << 20)
with RayExecutor(load_study("demo"), "auto").mapper() as mapper:
    assert list(mapper(os.getenv, ["CUDA_VISIBLE_DEVICES"])) == [""]
leadsum.run(sys.argv[1], out=sys.argv[2], until="assemble")
"""


@pytest.mark.slow
def test_only_a_worker_that_asked_for_a_gpu_sees_one(study):
    seen, plugin = study.folder / "seen.jsonl", study.folder / "watching.py"
    plugin.write_text(WATCHING.format(seen=str(seen)))
    asked = {"cpu": {}, "gpu": {"gpus_per_worker": 1}, "pair": {"workers": 2}}
    systems = {name: {"model": "banditsum", "resources": each} for name, each in asked.items()}
    systems["cpu"] |= {"trials": 2, "params": {"lr": {"loguniform": [1e-4, 1e-2]}}}
    study.describe(systems=systems, assembly=None, plugins=[str(plugin)])
    env = study.env | {"CUDA_VISIBLE_DEVICES": "6,7"}
    study.launch(sys.executable, "-c", WITH_TWO_GPUS, study.file, study.out, env=env).finish()
    found = sorted(map(json.loads, seen.read_text().splitlines()))
    assert found.pop(2) in (["search/gpu", "6"], ["search/gpu", "7"])
    assert found == [["search/cpu", ""]] * 2 + [["search/pair", ""]] * 2
