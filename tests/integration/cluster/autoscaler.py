"""Ray's real autoscaler on one machine, with a head that has no CPU. A node is a process of its own."""

import json
import os
import secrets
import signal
import sys
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.integration.faults.processes import Program
from tests.services import free_ports

HEAD_ID = "f" * 51 + "0" * 5
PORTS = ("port", "dashboard-port", "ray-client-server-port", "dashboard-agent-listen-port")
COMMANDS = ("setup", "head_setup", "worker_setup", "initialization", "head_start_ray", "worker_start_ray")


@dataclass
class Autoscaler:
    head: Program
    address: str
    url: str
    token: str

    def workers(self):
        """The process ids of the worker nodes that are alive."""
        found = set()
        for pid in self.head.family():
            with suppress(OSError):
                command = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                if command[0].endswith("raylet") and "--head" not in command:
                    found.add(pid)
        return found

    def kill_node_of(self, pid):
        """As a spot machine goes: the node, and the process on it, with no warning."""
        node = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        assert node in self.workers()
        os.kill(node, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def requests(self):
        """The placement groups that are pending."""
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/v0/placement_groups", headers=headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            groups = json.load(response)["data"]["result"]["result"]
        return [group for group in groups if group["state"] == "PENDING"]

    def submit(self, study, *arguments):
        options = ["--address", self.url, "--runtime-env", "cluster/runtime-env.yaml"]
        return study.launch(
            "ray", "job", "submit", *options, "--", sys.executable, "-m", "leadsum", *arguments
        )


def start_autoscaler(study, most_workers=2, idle_seconds=20, dashboard=False):
    """The study's programs can join it, and closing the study ends it."""
    ports, token = free_ports(len(PORTS)), secrets.token_hex(32)
    address, file = f"127.0.0.1:{ports[0]}", study.folder / "autoscaler.yaml"
    file.write_text(yaml.safe_dump(_config(address, most_workers, idle_seconds)))
    study.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
    env = study.env | {
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
    }
    options = [f"--{name}={port}" for name, port in zip(PORTS, ports, strict=True)]
    options += ["--num-cpus=0", "--num-gpus=0", "--object-store-memory=100000000"]
    options += ["--min-worker-port=0", "--max-worker-port=0", f"--include-dashboard={dashboard}"]
    head = study.launch(
        "ray", "start", "--head", "--block", f"--autoscaling-config={file}", *options, env=env
    )
    head.wait_for(lambda: "Ray runtime started" in head.stdout + head.stderr)
    return Autoscaler(head, address, f"http://127.0.0.1:{ports[1]}", token)


def _config(address, most_workers, idle_seconds):
    worker = {"resources": {"CPU": 1, "object_store_memory": 100_000_000}, "node_config": {}}
    return {
        "cluster_name": "local",
        "max_workers": most_workers,
        "idle_timeout_minutes": idle_seconds / 60,
        "upscaling_speed": 10,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "provider": {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": address,
            "head_node_id": HEAD_ID,
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": worker | {"min_workers": 0, "max_workers": most_workers},
        },
        **{f"{name}_commands": [] for name in COMMANDS},
    }
