"""Real servers for tests, on free loopback ports: SeaweedFS (S3), PostgreSQL and MLflow.

Each function is a context manager. What it yields can be stopped and started again, keeping its
data and its port. A test whose program is not on PATH is skipped; `.ci/install-services` gets them.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

PASSWORD = "made-up-password"


class Server:
    """A process group that is ready once `probe()` stops raising."""

    def __init__(self, command, *, url, probe, folder, stop_signal=signal.SIGKILL, **popen):
        self.url, self.log = url, folder / "server.log"
        self._command, self._probe, self._stop_signal = command, probe, stop_signal
        self._popen = {"cwd": folder, "start_new_session": True, **popen}
        self._process = None

    def start(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._popen)
        wait_until(self._is_ready, seconds=180)

    def stop(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, self._stop_signal)
            self._process.wait()
            self._process = None

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.stop()

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _is_ready(self):
        assert self._process.poll() is None, f"{self._command[0]} exited:\n{self.log.read_text()[-3000:]}"
        with suppress(Exception):
            self._probe()
            return True
        return False


class S3Server(Server):
    """`environment` holds the variables that point a client, or a Ray node, at this server."""

    def __init__(self, command, *, url, folder):
        self.environment = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ENDPOINT_URL_S3": url,
            "AWS_ACCESS_KEY_ID": "made-up-key",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        # SeaweedFS takes the keys it accepts from the same variables.
        super().__init__(
            command, url=url, probe=self._write, folder=folder, env=os.environ | self.environment
        )

    def client(self):
        import boto3
        from botocore.config import Config

        session = boto3.Session("made-up-key", PASSWORD, region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1}, read_timeout=10)
        return session.client("s3", endpoint_url=self.url, config=config)

    def new_location(self):
        """An unused s3:// prefix in a bucket that exists."""
        return f"s3://studies/{uuid.uuid4().hex[:8]}"

    def _write(self):
        self.client().put_object(Bucket="studies", Key="ready", Body=b"yes")  # creates the bucket too


@contextmanager
def s3_server(host="127.0.0.1"):
    weed = program("weed")
    roles = [f"{role}.port{kind}" for role in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(roles, free_ports(len(roles)), strict=True))
    with _folder() as folder:
        command = [weed, "server", f"-dir={folder}", f"-ip={host}", f"-ip.bind={host}", "-s3"]
        command += [f"-{role}={port}" for role, port in ports.items()]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.preStopSeconds=0"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
        with S3Server(command, url=f"http://{host}:{ports['s3.port']}", folder=folder).running() as server:
            yield server


@contextmanager
def postgres_server():
    initdb, postgres, is_ready = map(program, ("initdb", "postgres", "pg_isready"))
    pytest.importorskip("psycopg2")
    port = str(free_ports(1)[0])
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if user else ():
            shutil.chown(path, **user)
        create = [initdb, "-D", "data", "-U", "mlflow", "-A", "password", "--pwfile=password", "-E", "UTF8"]
        subprocess.run(
            [*create, "--no-sync", "--no-locale"], cwd=folder, check=True, capture_output=True, **user
        )
        server = Server(
            [postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"],
            url=f"postgresql+psycopg2://mlflow:{PASSWORD}@127.0.0.1:{port}/postgres",
            probe=lambda: subprocess.run([is_ready, "-q", "-h", "127.0.0.1", "-p", port], check=True),
            folder=folder,
            stop_signal=signal.SIGINT,
            **user,
        )
        with server.running():
            yield server


@contextmanager
def mlflow_server(database_url=None, host="127.0.0.1", environment=None):
    """A tracking server on `database_url`, by default on SQLite."""
    (port,) = free_ports(1)
    url = f"http://{host}:{port}"
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with _folder() as folder:
        command = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--workers=1",
            f"--host={host}",
            f"--port={port}",
        ]
        command += [f"--backend-store-uri={database_url or f'sqlite:///{folder}/mlflow.db'}"]
        env = os.environ | lean | (environment or {})
        with Server(
            command, url=url, probe=lambda: get(f"{url}/health"), folder=folder, env=env
        ).running() as server:
            yield server


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH: see .ci/install-services")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def unanswered_port():
    """A port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def get(url):
    with urllib.request.urlopen(url, timeout=5) as response:
        return response.read()


def answers(url):
    with suppress(OSError):
        get(url)
        return True
    return False


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.2)


@contextmanager
def _folder():
    # Not pytest's tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="leadsum-service-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
