"""Two machines on this one: network namespaces joined by a cable, with no route out."""

import ctypes
import os
import shlex
import shutil
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from tests import CHECKOUT
from tests.integration.faults.processes import environment

ADDRESSES = {"head": "10.77.0.1", "worker": "10.77.0.2"}
DASHBOARD = "http://127.0.0.1:8265"
_CLONE_NEWNET = 0x40000000


@contextmanager
def two_machines():
    """Yields the namespaces by role. This thread, and all that it starts, is in the head's meanwhile."""
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    names = {role: f"leadsum-{role}-{uuid.uuid4().hex[:6]}" for role in ADDRESSES}
    with ExitStack() as stack:
        for name in names.values():
            if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
                pytest.skip("needs the right to make network namespaces")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"link add cable netns {names['head']} type veth peer name cable netns {names['worker']}")
        for role, name in names.items():
            _ip(f"-n {name} address add {ADDRESSES[role]}/24 dev cable")
            _ip(f"-n {name} link set cable up")
            _ip(f"-n {name} link set lo up")
        stack.callback(_enter, stack.enter_context(Path("/proc/thread-self/ns/net").open()))
        _enter(stack.enter_context(Path("/run/netns", names["head"]).open()))
        yield names


def start_node(study, namespaces, role, name):
    """Run the on-premises launcher's start command on a machine that sees no other node's files."""
    from ray.autoscaler._private.util import prepare_config

    launcher = yaml.safe_load((CHECKOUT / "cluster/on-premises.yaml").read_text())
    command = launcher[f"{role}_start_ray_commands"][-1]
    home = study.folder / name
    env = study.env | environment(home)
    env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1", "RAY_HEAD_IP": ADDRESSES["head"]}
    env |= {"GLOO_SOCKET_IFNAME": "cable", "TEST_NODE": name}
    # What `ray up` leaves on the head, with no worker for the autoscaler to reach over SSH.
    launcher["provider"] |= {"head_ip": ADDRESSES["head"], "worker_ips": []}
    del launcher["docker"]
    (home / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(prepare_config(launcher)))
    others = [path.parent for path in study.folder.glob("*/ray_bootstrap_config.yaml") if path.parent != home]
    hide = "".join(f"mount -t tmpfs tmpfs {shlex.quote(str(path))} && " for path in others)
    sizes = f"--node-ip-address={ADDRESSES[role]} --num-cpus=1 --object-store-memory=200000000"
    script = f"{hide}exec {command} --block {sizes}"
    node = study.launch("ip", "netns", "exec", namespaces[role], "bash", "-c", script, env=env, cwd=home)
    node.wait_for(lambda: "Ray runtime started" in node.stdout + node.stderr)
    return node


def _ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")
