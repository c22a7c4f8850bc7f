"""What the benchmarks share: a row of results, the corpus, and ways to time things."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import leadsum
from trainables.corpus.store import Corpus


@dataclass(frozen=True)
class Row:
    name: str
    ratios: list[float]  # one for each repeat
    target: float
    detail: str
    at_most: bool = False

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def record(self) -> dict[str, Any]:
        met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
        return {"name": self.name, "ratio": self.ratio, "target": self.target, "met": bool(met)} | asdict(
            self
        )


@dataclass(frozen=True)
class Bench:
    data: Path
    prepared: Path
    scratch: Path
    repeats: int

    def corpus(self) -> Corpus:
        return leadsum.prepare(self.data, self.prepared, max_sentences=100)  # as the papers read

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def study(
        self, study: dict[str, Any], *flags: str, data: Path | None = None
    ) -> tuple["Usage", dict[str, Any]]:
        """Run a study's one system, `s`, to the end of its search: the cost, and the search's result."""
        folder = self.folder()
        (folder / "study.yaml").write_text(json.dumps({"name": "bench"} | study))
        places = ["--data", data or self.corpus().folder, "--out", folder / "out"]
        usage = command(
            "-m", "leadsum", "-q", "run", folder / "study.yaml", *places, "--until", "search/s", *flags
        )
        (manifest,) = (folder / "out/stages/search/s").glob("*/manifest.json")
        return usage, json.loads(manifest.read_text())["result"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    private_mb: float  # the peak of the process's anonymous memory, which leaves out mapped files
    output: str


def command(*arguments: object, cores: int | None = None) -> Usage:
    """Run Python, on the last `cores` cores if that is given. Linux only."""
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))] if cores else []
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([*pinning, sys.executable, *map(str, arguments)], stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int((status.partition("RssAnon:")[2].split() or ["0"])[0]))
            time.sleep(0.05)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Usage(
            time.perf_counter() - began, ended[2].ru_utime + ended[2].ru_stime, peak / 1024, output.read()
        )


def cpu_seconds(work: Callable[[], object]) -> float:
    """For work on one thread, which this shields from whatever else the machine is doing."""
    began = time.process_time()
    work()
    return time.process_time() - began


def over(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


median = statistics.median
