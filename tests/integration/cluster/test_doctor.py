"""`leadsum doctor` on sound machines and broken ones. No GPU is used."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from pyarrow.fs import FileSystem

import leadsum
from orchestrator.ray import doctor
from orchestrator.storage import open_storage
from tests import services
from tests.integration.faults.processes import environment
from tests.integration.storage.conftest import s3, s3_server  # noqa: F401

# Two nodes, of which the second is told that it has a GPU.
ON_A_CLUSTER = """
import json, sys
import ray
from ray.cluster_utils import Cluster
import leadsum

cluster = Cluster()
try:
    for gpus in (0, 1):
        cluster.add_node(num_cpus=1, num_gpus=gpus, include_dashboard=False, object_store_memory=100 << 20)
    print(json.dumps(leadsum.doctor(out=sys.argv[1], address=cluster.address, timeout=400)))
finally:
    cluster.shutdown()
"""


def python(*arguments, cwd, **variables):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # short, since Ray's sockets lie below it
        env = environment(Path(home)) | variables
        return subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True)


def statuses(diagnosis):
    found = {}
    for check in diagnosis["checks"]:
        assert bool(check["remedy"]) == (check["status"] in ("warning", "failed"))
        found.setdefault(check["name"], []).append(check["status"])
    return {name: " ".join(sorted(each)) for name, each in found.items()}


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """The driver's program, on a machine with a GPU that torch does not find."""
    if doctor.torch.cuda.device_count():
        pytest.skip("needs a machine on which torch finds no GPU")
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100 (UUID: GPU-0)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.slow
@pytest.mark.usefixtures("nvidia_smi")
def test_a_machine_with_no_usable_gpu_and_no_internet_can_run_a_study(tmp_path):
    (home := tmp_path / "home").mkdir()
    done = python("-m", "leadsum", "doctor", "--json", "--timeout", "400", cwd=home, HF_HUB_OFFLINE="1")
    assert done.returncode == 0, done.stdout + done.stderr
    sound = dict.fromkeys(("Ray", "Resources", "Gradients", "MLflow", "Model cache"), "ok")
    assert statuses(json.loads(done.stdout)) == sound | {"GPUs": "warning", "Storage": "ok ok"}
    assert not list(home.iterdir())


@pytest.mark.slow
def test_a_cluster_on_s3_fails_only_for_the_gpu_that_it_lacks(s3, tmp_path):  # noqa: F811
    location = f"{s3.new_location()}/my study"
    variables = s3.environment | {"CUDA_VISIBLE_DEVICES": "0", "XDG_CACHE_HOME": str(tmp_path)}
    done = python("-c", ON_A_CLUSTER, location, cwd=tmp_path, **variables)
    assert done.returncode == 0, done.stderr
    diagnosis = json.loads(done.stdout.splitlines()[-1])
    sound = dict.fromkeys(("Ray", "Resources", "Gradients", "MLflow"), "ok")
    each_node = {"GPUs": "failed ok", "Storage": "ok ok ok", "Model cache": "ok ok"}
    assert statuses(diagnosis) == sound | each_node, done.stdout
    assert not diagnosis["ok"]
    assert "CPUs of two nodes" in done.stdout
    assert "Contents" not in s3.client().list_objects_v2(
        Bucket="studies", Prefix=location.split("/")[3] + "/"
    )
    assert not list(tmp_path.glob("leadsum/s3/*"))


def test_each_of_several_faults_is_reported_and_none_shows_a_password(tmp_path):
    (tmp_path / "file").touch()
    with services.unanswered_port() as port, socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"http://me:{services.PASSWORD}@127.0.0.1:{silent.getsockname()[1]}"
        options = ["--address", f"127.0.0.1:{port}", "--out", "file/study", "--set", f"tracking.uri={uri}"]
        done = python(
            "-m", "leadsum", "doctor", *options, "--timeout", "3", cwd=tmp_path, RAY_AUTH_TOKEN="0" * 64
        )
    assert done.returncode == 1, done.stderr
    for line in (
        "failed   Ray: No answer",
        "failed   MLflow: No answer",
        "file is a file",
        "skipped  Gradients",
    ):
        assert line in done.stdout
    assert "Traceback" not in done.stderr
    assert services.PASSWORD not in done.stdout + done.stderr


def test_a_wrong_study_is_the_users_error():
    with pytest.raises(leadsum.InputError, match="Did you mean 'demo'"):
        leadsum.doctor("demi")


def test_a_check_that_hangs_hides_no_other():
    checks, never = doctor._Checks(timeout=0.2), threading.Event()
    checks.start("Ray", never.wait)
    checks.run("GPUs", lambda: 1 / 0)
    checks.note("MLflow", ("ok", ""))
    assert statuses(checks.diagnosis()) == {"Ray": "failed", "GPUs": "failed", "MLflow": "ok"}
    never.set()


@pytest.mark.usefixtures("nvidia_smi")
def test_a_gpu_that_torch_does_not_find_fails_only_where_trials_would_be_sent_to_it(monkeypatch):
    assert [doctor._check_gpus(counted)[0] for counted in (None, 0, 1)] == ["warning", "warning", "failed"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert doctor._check_gpus(None)[0] == "ok"


def test_a_node_that_does_not_share_the_folder_says_so_and_writes_nothing(tmp_path):
    with pytest.raises(leadsum.RunError, match="cannot see"):
        doctor._check_shared(open_storage(tmp_path / "only on the driver"))
    assert not list(tmp_path.iterdir())


def test_mlflow_that_is_down_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with services.unanswered_port() as port, pytest.raises(leadsum.RunError, match="Cannot read MLflow"):
        doctor._check_mlflow(open_storage(tmp_path), f"http://127.0.0.1:{port}")


def test_offline_a_study_needs_the_weights_of_its_models_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(doctor, "HF_HUB_CACHE", str(tmp_path))
    (snapshot := tmp_path / "models--me--bert/snapshots/abc").mkdir(parents=True)
    (tmp_path / "models--me--bert/refs").mkdir()
    (tmp_path / "models--me--bert/refs/main").write_text("abc")
    (snapshot / "config.json").touch()
    assert doctor._check_models([])[0] == "ok"
    with pytest.raises(leadsum.InputError, match="me/bert"):
        doctor._check_models(["me/bert"])
    (snapshot / "model.safetensors").touch()
    assert doctor._check_models(["me/bert"])[0] == "ok"


def test_a_temporary_prefix_goes_with_its_folder_markers_and_spares_its_neighbours(s3):  # noqa: F811
    shared = open_storage(s3.new_location())
    shared.write("kept", b"")
    with open_storage(f"{shared.location}/study/scratch.tmp").temporary() as storage:
        storage.write("file", b"")
        files, path = FileSystem.from_uri(f"{storage.location}/checkpoints")
        files.create_dir(path)
    assert [name for name in shared.objects.keys("") if name] == ["kept"]
