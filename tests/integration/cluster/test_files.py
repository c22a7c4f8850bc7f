"""Offline checks of cluster/ and docker/. Nothing here starts a cluster or reaches a cloud."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import botocore.session
import pytest
import requests
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.runtime_env import RuntimeEnv

from orchestrator.storage import open_storage
from tests import CHECKOUT, services
from tests.integration.tracking.records import STUDY, tracking
from tests.lead_model import save_lead
from tests.services import program

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")

LAUNCHERS = {"aws.yaml": "aws", "on-premises.yaml": "local"}
PASSWORDS = dict.fromkeys(
    ("RAY_AUTH_TOKEN", "S3_PASSWORD", "POSTGRES_PASSWORD", "MLFLOW_PASSWORD", "MLFLOW_SECRET_KEY"),
    "made-up-password",
)


def load(name):
    return yaml.safe_load((CHECKOUT / "cluster" / name).read_text())


def start_options(command):
    """The options of a `ray start` command, as Ray's own parser reads them."""
    from ray.scripts.scripts import start

    return start.make_context("start", shlex.split(command.partition("ray start")[2])).params


def pins():
    lines = (CHECKOUT / "docker/constraints.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def compose_config(passwords):
    command = [program("docker-compose"), "-f", CHECKOUT / "docker/compose.yaml", "config", "--format=json"]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **passwords}, capture_output=True, text=True
    )


@pytest.mark.parametrize(("name", "provider"), LAUNCHERS.items())
def test_a_launcher_file_is_valid_and_closed_once_rays_defaults_are_in(name, provider):
    config = prepare_config(load(name))
    validate_config(config)
    assert (config["provider"]["type"], config["auth_mode"]) == (provider, "token")
    assert "security_group" not in config["provider"]
    assert config["head_setup_commands"] == config["worker_setup_commands"] == []
    head = start_options(config["head_start_ray_commands"][-1])
    worker = start_options(config["worker_start_ray_commands"][-1])
    assert head["dashboard_host"] == "127.0.0.1"
    assert worker["address"] == f"$RAY_HEAD_IP:{head['port']}"


def test_aws_nodes_fit_the_ec2_api_and_only_workers_are_spot():
    session, config = botocore.session.Session(), load("aws.yaml")
    assert config["provider"]["region"] in session.get_available_regions("ec2")
    shape = session.get_service_model("ec2").operation_model("RunInstances").input_shape
    for name, node_type in config["available_node_types"].items():
        node = node_type["node_config"]
        validate_parameters({**node, "MinCount": 1, "MaxCount": 1}, shape)
        assert node["InstanceType"] in shape.members["InstanceType"].enum
        assert ("InstanceMarketOptions" in node) == (name != config["head_node_type"])
        assert "IamInstanceProfile" in node  # without one, Ray makes a role that reaches every bucket


def test_the_roles_reach_one_bucket():
    study, autoscaler = (load(f"iam-{name}.json")["Statement"] for name in ("study", "autoscaler"))
    bucket = "arn:aws:s3:::YOUR-BUCKET"
    assert {resource for rule in study for resource in rule["Resource"]} == {bucket, f"{bucket}/*"}
    assert {action.partition(":")[0] for rule in autoscaler for action in rule["Action"]} == {"ec2", "iam"}
    assert f'"ec2:ResourceTag/ray-cluster-name": "{load("aws.yaml")["cluster_name"]}"' in json.dumps(
        autoscaler
    )


def test_jobs_give_the_driver_time_to_stop():
    for settings in (load("runtime-env.yaml"), yaml.safe_load(load("rayjob.yaml")["spec"]["runtimeEnvYAML"])):
        assert settings.keys() <= RuntimeEnv.known_fields
        assert int(RuntimeEnv(**settings).env_vars()["RAY_JOB_STOP_WAIT_TIME_S"]) > 20


def test_the_rayjob_is_closed_and_names_the_images_ray():
    cluster = load("rayjob.yaml")["spec"]["rayClusterSpec"]
    assert cluster["rayVersion"] == pins()["ray"]
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert not re.search("hostPort|hostNetwork", json.dumps(cluster))


def test_the_images_pin_every_dependency_within_its_range():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    for requirement in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["postgres"]
    ):
        version = pins().get(canonicalize_name(requirement.name))
        assert version, f"docker/constraints.txt must pin {requirement.name}"
        assert version in requirement.specifier


def test_the_images_share_one_exact_python():
    texts = [path.read_text() for path in (CHECKOUT / "docker").glob("*.Dockerfile")]
    cpu, cuda = (re.search(r"^FROM python:(\d+\.\d+\.\d+)", text, re.MULTILINE)[1] for text in texts)
    assert cpu == cuda


def test_compose_is_valid_and_publishes_on_loopback_only():
    result = compose_config(PASSWORDS)
    assert (result.returncode, result.stderr) == (0, "")
    config = json.loads(result.stdout)["services"]
    assert {port.get("host_ip") for each in config.values() for port in each.get("ports", [])} == {
        "127.0.0.1"
    }
    head, worker = (start_options(shlex.join(config[name]["command"])) for name in ("head", "worker"))
    assert worker["address"] == f"head:{head['port']}"


@pytest.mark.slow
def test_composes_mlflow_wants_a_login_that_its_nodes_have(tmp_path, monkeypatch):
    """The service's own command and variables, with this machine's addresses."""
    config = json.loads(compose_config(PASSWORDS).stdout)["services"]
    (port,) = services.free_ports(1)
    url, local = f"http://127.0.0.1:{port}", {"0.0.0.0": "127.0.0.1", "5000": str(port)}
    with services.s3_server() as s3, services.postgres_server() as database:
        command = [re.sub(r"0\.0\.0\.0|5000", lambda m: local[m[0]], w) for w in config["mlflow"]["command"]]
        env = os.environ | config["mlflow"]["environment"] | s3.environment
        server = services.Server(
            [sys.executable, "-m", *command],
            url=url,
            probe=lambda: services.get(f"{url}/health"),
            folder=tmp_path,
            env=env | {"MLFLOW_BACKEND_STORE_URI": database.url},
        )
        with server.running():
            for route in (
                "",
                "get-artifact",
                "api/2.0/mlflow-artifacts/artifacts",
                "ajax-api/3.0/mlflow/assistant/config",
            ):
                for login in (None, ("admin", "password1234")):
                    assert requests.get(f"{url}/{route}", auth=login).status_code == 401, route
            for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
                assert config["worker"]["environment"][name] == config["head"]["environment"][name]
                monkeypatch.setenv(name, config["head"]["environment"][name])
            save_lead(tmp_path / "lead", sentences=2)
            with tracking(open_storage(tmp_path / "study"), url) as tracker:
                tracker.sync(STUDY)
                tracker.log_artifact("study", tmp_path / "lead/model.json")
                tracker.register_model("study", "demo", tmp_path / "lead")
            assert tracker.complete


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(missing):
    result = compose_config({name: value for name, value in PASSWORDS.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr
