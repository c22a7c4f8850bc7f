"""The launcher files, through the classes that `ray up` and its autoscalers use.

The provider and the machine are stand-ins, which only record: no command runs, and nothing is reached.
"""

import json
import re
import subprocess
from collections import defaultdict

import botocore.session
import pytest
from ray.autoscaler._private.auth_token import AUTH_TOKEN_REMOTE_PATH
from ray.autoscaler._private.updater import NodeUpdater
from ray.autoscaler._private.util import prepare_config, with_envs
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.instance_manager.ray_installer import RayInstaller
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.instance_manager_pb2 import Instance

from tests import CHECKOUT
from tests.integration.cluster.test_files import load

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")


class Provider(NodeProvider):
    def __init__(self):
        super().__init__({}, "leadsum")  # with no settings, Ray makes no AWS client
        self.tags = defaultdict(dict)

    def node_tags(self, node_id):
        return dict(self.tags[node_id])

    def set_node_tags(self, node_id, tags):
        self.tags[node_id] |= tags

    def is_terminated(self, node_id):
        return False

    def internal_ip(self, node_id):
        return "127.0.0.1"

    external_ip = internal_ip


class Machine:
    """In place of `subprocess`. It answers as a host with Docker would, about our own images."""

    DEVNULL = subprocess.DEVNULL

    def __init__(self):
        self.commands = []

    def check_call(self, arguments, **options):
        self.commands.append(" ".join(arguments))

    def check_output(self, arguments):
        self.check_call(arguments)
        command = self.commands[-1]
        if ".Config.Env" in command:
            return json.dumps(image_environment(re.search(r"leadsum:(cpu|cuda)", command)[1])).encode()
        answers = {
            "command -v": b"/usr/bin/docker",
            "printenv HOME": b"/home/ray",
            "meminfo": b"MemAvailable: 9",
        }
        return next((answer for question, answer in answers.items() if question in command), b"")

    def first(self, text):
        return next(index for index, command in enumerate(self.commands) if text in command)

    def command(self, text):
        return self.commands[self.first(text)]


def image_environment(tag):
    recipe = (CHECKOUT / f"docker/{tag}.Dockerfile").read_text()
    return " ".join(re.findall(r"^ENV (.+)", recipe, re.MULTILINE)).split()


@pytest.fixture
def with_token(tmp_path):
    (tmp_path / "token").write_text("made-up")
    return lambda name: load(name) | {"file_mounts": {AUTH_TOKEN_REMOTE_PATH: str(tmp_path / "token")}}


def start_as_ray_up_does(config, is_head):
    """The first autoscaler starts its workers in the same way."""
    config, machine, role = prepare_config(config), Machine(), "head" if is_head else "worker"
    NodeUpdater(
        node_id=role,
        provider_config=config["provider"],
        provider=Provider(),
        auth_config=config["auth"],
        cluster_name=config["cluster_name"],
        file_mounts=config["file_mounts"],
        initialization_commands=config["initialization_commands"],
        setup_commands=config[f"{role}_setup_commands"],
        ray_start_commands=config[f"{role}_start_ray_commands"],
        runtime_hash="new",
        file_mounts_contents_hash=None,
        is_head_node=is_head,
        process_runner=machine,
        docker_config=config["docker"],
        auth_mode=config["auth_mode"],
    ).run()
    return machine


def start_as_the_second_autoscaler_does(config, node_type):
    machine = Machine()
    installer = RayInstaller(Provider(), AutoscalingConfig(config), machine)
    installer.install_ray(Instance(instance_type=node_type, cloud_instance_id="worker"), "10.0.0.1")
    return machine


def assert_runs(machine, tag):
    run = machine.command("docker run")
    assert f"leadsum:{tag} bash" in run
    assert ":/home/ray/.ray/auth_token " in run
    assert "RAY_AUTH_MODE=token" in machine.command("ray start")


@pytest.mark.parametrize("name", ["aws.yaml", "on-premises.yaml"])
@pytest.mark.parametrize(("is_head", "tag"), [(True, "cpu"), (False, "cuda")])
def test_a_node_gets_its_image_and_the_token_in_its_users_home(with_token, name, is_head, tag):
    assert_runs(start_as_ray_up_does(with_token(name), is_head), tag)


def test_an_aws_worker_logs_in_to_the_registry_and_joins_with_its_gpu(with_token):
    config = with_token("aws.yaml")
    machine = start_as_the_second_autoscaler_does(config, "gpu")
    assert_runs(machine, "cuda")
    registry = re.search(r"docker pull (\S+)/leadsum:cuda", machine.command("docker pull"))[1]
    assert machine.first("docker login") < machine.first("docker pull")
    assert f"--password-stdin {registry}" in machine.command("docker login")
    assert f"--region {config['provider']['region']} |" in machine.command("docker login")
    assert config["docker"]["head_image"].startswith(f"{registry}/")
    assert "RAY_HEAD_IP=10.0.0.1" in machine.command("ray start")
    assert "GPU" in machine.command("ray start")


@pytest.mark.parametrize(("trials", "workers"), [(0, 0), (1, 1), (3, 3), (9, 4)])
def test_aws_has_as_many_workers_as_trials_ask_for(trials, workers):
    config = AutoscalingConfig(load("aws.yaml"))
    demand = [ResourceRequestUtil.make({"CPU": 1, "GPU": 1}) for _ in range(trials)]
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=config.get_node_type_configs(),
        max_num_nodes=config.get_max_num_nodes(),
        resource_requests=ResourceRequestUtil.group_by_count(demand),
    )
    launches = ResourceDemandScheduler().schedule(request).to_launch
    assert sum(launch.count for launch in launches if launch.instance_type == "gpu") == workers
    assert {launch.instance_type for launch in launches} <= {"gpu"}


def test_the_second_autoscaler_would_give_on_premises_workers_the_heads_image(with_token):
    """Once this fails, Ray has mended it, and the file can stop asking for the first autoscaler."""
    assert_runs(
        start_as_the_second_autoscaler_does(with_token("on-premises.yaml"), "local.cluster.node"), "cpu"
    )


@pytest.mark.parametrize(
    ("has_token", "variables", "refusal"),
    [
        (True, {}, ""),
        (False, {}, "--build-arg UID="),
        (True, {"RAY_enable_autoscaler_v2": "1"}, "RAY_UP_enable_autoscaler_v2=0"),
    ],
)
def test_an_on_premises_head_says_why_it_cannot_work(tmp_path, has_token, variables, refusal):
    if has_token:
        (tmp_path / ".ray").mkdir()
        (tmp_path / ".ray/auth_token").touch()
    checks = [
        line for line in load("on-premises.yaml")["head_start_ray_commands"] if line.startswith("test ")
    ]
    script = "\n".join(with_envs(checks, variables))
    result = subprocess.run(
        ["/bin/bash", "-c", script], env={"HOME": tmp_path}, capture_output=True, text=True
    )
    assert (result.returncode != 0) == bool(refusal)
    assert refusal in result.stdout


def test_the_policies_allow_what_the_file_needs():
    rules = load("iam-autoscaler.json")["Statement"] + load("iam-registry.json")["Statement"]
    resources = {action: rule["Resource"] for rule in rules for action in rule["Action"]}
    config, session = load("aws.yaml"), botocore.session.Session()
    profile = config["available_node_types"]["gpu"]["node_config"]["IamInstanceProfile"]["Name"]
    repository = re.search(r"/(\w+):cuda", config["docker"]["image"])[1]
    assert resources["iam:PassRole"] == [f"arn:aws:iam::*:role/{profile}"]
    assert resources["ecr:BatchGetImage"] == [f"arn:aws:ecr:*:*:repository/{repository}"]
    assert "/spot.amazonaws.com/" in resources["iam:CreateServiceLinkedRole"][0]
    for action in resources.keys() - {"iam:PassRole", "ec2:Describe*"}:  # which are not calls of the API
        service, operation = action.split(":")
        assert operation in session.get_service_model(service).operation_names


@pytest.mark.parametrize(
    ("has_gpu", "runtimes", "is_configured"),
    [(True, "runc", True), (True, "runc nvidia-container-runtime", False), (False, "runc", False)],
)
def test_an_aws_machine_registers_nvidias_runtime_if_it_has_to(with_token, has_gpu, runtimes, is_configured):
    machine = start_as_the_second_autoscaler_does(with_token("aws.yaml"), "gpu")
    assert machine.first("nvidia-ctk") < machine.first("docker run")
    programs = (
        f"nvidia-smi() {{ {str(has_gpu).lower()}; }}; docker() {{ echo {runtimes}; }}; sudo() {{ echo $@; }}"
    )
    script = f"{programs}; {load('aws.yaml')['initialization_commands'][0]}"
    ran = subprocess.run(["/bin/bash", "-c", script], capture_output=True, text=True, check=True).stdout
    assert ran == "nvidia-ctk runtime configure --runtime=docker\nsystemctl restart docker\n" * is_configured


@pytest.mark.parametrize(
    ("files", "stops"), [([], False), (["version"], True), (["version", "nvidiactl"], False)]
)
def test_an_on_premises_worker_stops_if_docker_keeps_its_gpu_from_it(tmp_path, files, stops):
    (check,) = (line for line in load("on-premises.yaml")["worker_start_ray_commands"] if "nvidia" in line)
    for name in files:
        (tmp_path / name).touch()
    script = re.sub("/proc/driver/nvidia/|/dev/", "", check)
    result = subprocess.run(["/bin/bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "nvidia-ctk runtime configure" in result.stdout) == (stops, stops)
