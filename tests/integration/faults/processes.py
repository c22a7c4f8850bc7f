"""Programs that a test starts, with all that they start in turn."""

import ipaddress
import os
import re
import signal
import struct
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from tests import CHECKOUT
from tests.services import wait_until

PATIENCE = 900  # seconds; the machine may be busy


def environment(home):
    """A machine of its own: its caches lie in `home`, and neither Ray nor AWS looks for a cloud."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")  # or Ray probes for one
    inherited = {n: v for n, v in os.environ.items() if not n.startswith(("RAY_", "AWS_", "MLFLOW_"))}
    return inherited | {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "XDG_CACHE_HOME": str(home / "cache"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "600",
        "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "600",
        "RAY_worker_niceness": "0",  # at Ray's 15, a busy machine starves the workers
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address is 127.0.0.1
        "AWS_EC2_METADATA_DISABLED": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


class Program:
    def __init__(self, command, env, folder, cwd=CHECKOUT):
        name = uuid.uuid4().hex[:8]
        self._out, self._err, self._family = folder / f"{name}.out", folder / f"{name}.err", set()
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [*map(str, command)],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A background job ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def finish(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.stdout[-3000:] + self.stderr[-3000:]
        return self

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None, PATIENCE)
        assert condition(), self.stdout[-3000:] + self.stderr[-3000:]

    def family(self):
        """The live processes of its session, and their descendants, orphaned since the last look or not."""
        table, size = dict(_processes()), -1
        self._family |= {process for process, (_, session) in table.items() if session == self.process.pid}
        while size < len(self._family):
            size, pids = len(self._family), {pid for pid, _ in self._family & table.keys()}
            self._family |= {process for process, (parent, _) in table.items() if parent in pids}
        return {pid for pid, _ in self._family & table.keys()}

    def listening_addresses(self):
        """Of the TCP sockets that its family holds."""
        held, addresses = set(), set()
        for pid in self.family():
            with suppress(OSError):
                for file in list(Path(f"/proc/{pid}/fd").iterdir()):
                    with suppress(OSError):
                        held.add(str(file.readlink()))
        for table in Path(f"/proc/{self.process.pid}/net").glob("tcp*"):
            for fields in map(str.split, table.read_text().splitlines()[1:]):
                if fields[3] == "0A" and f"socket:[{fields[9]}]" in held:
                    words = [int(word, 16) for word in re.findall(r"\w{8}", fields[1])]
                    address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
                    addresses.add(str(getattr(address, "ipv4_mapped", None) or address))
        return addresses

    def send(self, number, group=False):
        self.family()
        (os.killpg if group else os.kill)(self.process.pid, number)

    def kill_all(self):
        while pids := self.family():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.wait()


def _processes():
    """(pid, start time), since pids are used again, with the parent and the session."""
    for pid in (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()):
        with suppress(OSError, IndexError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            if fields[0] != "Z":
                yield (pid, fields[19]), (int(fields[1]), int(fields[3]))
