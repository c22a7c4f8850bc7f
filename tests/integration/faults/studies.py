"""A small study that passes through every stage, run as a user would and watched through `probe.py`."""

import json
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from leadsum import studies
from orchestrator.storage import open_storage
from tests.integration.faults.processes import Program, environment
from tests.services import free_ports

STEPS, ROUND = 6, 2
RATE = {"lr": {"loguniform": [1e-4, 1e-2], "start": 3e-3}}
SMALL = {
    "name": "small",
    "data": {"limit": 60},
    "concurrent_trials": 1,
    "defaults": {"encoder": "light", "steps": STEPS, "validations": STEPS // ROUND, "batch_size": 4},
    "systems": {"base": {"model": "banditsum", "trials": 4, "params": RATE, "search": {"pruning": False}}},
    "assembly": {"late": {"model": "banditsum"}, "classifier": {"trials": 2, "params": RATE}},
}
TRIALS = {"search/base": 4, "search/late": 1, "search/classifier": 2}


class SmallStudy:
    def __init__(self, folder):
        self.folder, self.out, self.file = folder, str(folder / "out"), folder / "study.yaml"
        self.env, self._programs = environment(folder / "home"), []
        probe = Path(__file__).with_name("probe.py").read_text()
        (folder / "probe.py").write_text(f"{probe}\ninstall({str(folder)!r})\n")
        self.describe()

    def describe(self, **changes):
        self.file.write_text(yaml.safe_dump(SMALL | {"plugins": [str(self.folder / "probe.py")]} | changes))

    def launch(self, *command, env=None, **options):
        self._programs.append(Program(command, env or self.env, self.folder, **options))
        return self._programs[-1]

    def leadsum(self, *arguments):
        return self.launch(sys.executable, "-m", "leadsum", *arguments)

    def run(self, *arguments):
        return self.leadsum("run", self.file, "--out", self.out, *arguments)

    def use_s3(self, server, monkeypatch):
        self.out, self.env = server.new_location(), self.env | server.environment
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)

    @contextmanager
    def ui(self):
        (port,) = free_ports(1)
        server = self.leadsum("ui", self.out, "--port", port)
        server.wait_for(lambda: "/#/" in server.stdout)
        yield server.stdout.partition("/#/")[0]
        server.send(signal.SIGINT)
        server.finish()

    def hold(self, stage, step, **more):
        (self.folder / "hold.new").write_text(json.dumps({"stage": stage, "step": step, **more}))
        (self.folder / "hold.new").replace(self.folder / "hold.json")
        (self.folder / "held.jsonl").unlink(missing_ok=True)

    def held(self, driver, workers=1):
        """Who waits at the hold, once they all do."""
        driver.wait_for(lambda: len(self._lines("held.jsonl")) >= workers)
        return sorted(self._lines("held.jsonl"), key=lambda event: event.get("rank", 0))

    def plant(self, *faults):
        (self.folder / "faults.json").write_text(json.dumps(faults))

    def release(self):
        (self.folder / "hold.json").unlink()

    def steps(self, **wanted):
        return [event for event in self._lines("steps.jsonl") if wanted.items() <= event.items()]

    def numbers(self, stage, trial):
        """The steps that a trial's first worker has begun, in order."""
        return [event["step"] for event in self.steps(stage=stage, trial=trial, rank=0)]

    @property
    def storage(self):
        return open_storage(self.out)

    @property
    def state(self):
        return studies.status(self.out)["state"]

    def trials(self, stage):
        folder = self.storage.read_json("study.json")["stages"][stage]
        return self.storage.read_json(f"{folder}/manifest.json")["result"]["trials"]

    def close(self):
        for program in self._programs:
            program.kill_all()

    def _lines(self, name):
        path = self.folder / name
        return [*map(json.loads, path.read_text().split("\n")[:-1])] if path.exists() else []


@contextmanager
def small_study():
    folder = Path(tempfile.mkdtemp(prefix="ls", dir="/tmp"))  # short, since Ray's sockets lie below it
    study = SmallStudy(folder)
    try:
        yield study
    finally:
        study.close()
        shutil.rmtree(folder, ignore_errors=True)
