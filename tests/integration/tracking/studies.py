"""A tiny study, and the command line as a user runs it."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

from orchestrator.storage import open_storage
from orchestrator.tracking.mlflow.destination import Destination
from tests import CHECKOUT, services
from tests.integration.tracking.records import stored

BETA = {"loguniform": [1e-3, 1], "start": 0.0095}
CLASSIFIER = {
    "target": {"grid": ["proportion", "gain"]},
    "threshold": {"uniform": [0.6, 0.9], "start": 0.75, "when": {"target": "proportion"}},
    "removal": {"choice": [0, 0.2], "when": {"target": "proportion"}},
}
TINY = {
    "name": "tiny",
    "data": {"limit": 60},
    "defaults": {"encoder": "light", "steps": 6, "validations": 3, "batch_size": 4},
    "systems": {
        "kl": {
            "model": "banditsum",
            "trials": 4,
            "params": {"regularizer": "kl", "beta": BETA, "lr": {"loguniform": [1e-5, 1e-2], "start": 1e-2}},
            "search": {"grace": 1},
        }
    },
    "assembly": {"late": {"model": "banditsum"}, "classifier": {"trials": 4, "params": CLASSIFIER}},
}


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def runs_of(folder, experiment="tiny"):
    client = Destination(open_storage(folder), None).client()
    return client, stored(client, experiment)


def trials_of(folder, stage):
    place = json.loads((folder / "study.json").read_text())["stages"][stage]
    return json.loads((folder / place / "manifest.json").read_text())["result"]["trials"]


def best_trial_with_threshold(folder):
    """By going through every trial."""
    trials = [trial for trial in trials_of(folder, "search/classifier") if "threshold" in trial["sampled"]]
    return max(trials, key=lambda trial: max(figures["score"] for figures in trial["history"]))


def command(*arguments):
    """Root gives up its right to write anywhere, so that a read-only folder is one."""
    prefix = []
    if os.geteuid() == 0:
        prefix = [services.program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    return [*prefix, sys.executable, "-m", "leadsum", *map(str, arguments)]


@contextmanager
def serving_ui(folder, errors, stop=signal.SIGTERM):
    """The address that `leadsum ui` prints. Its standard error goes to the file `errors`."""
    (port,) = services.free_ports(1)
    with (
        errors.open("w") as log,
        subprocess.Popen(
            command("ui", folder, "--port", port), stdout=subprocess.PIPE, stderr=log, cwd=CHECKOUT
        ) as process,
    ):
        try:
            address = process.stdout.readline().decode().strip()
            assert address, errors.read_text()
            yield address
        finally:
            process.send_signal(stop)
    assert process.returncode == 0
    socket.create_server(("127.0.0.1", port)).close()
    assert "Traceback" not in errors.read_text()
