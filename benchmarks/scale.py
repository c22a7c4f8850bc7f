"""Ten times the corpus: the CPU time and the private memory of preparing it, and of an epoch over it."""

import gzip
import shutil
from collections.abc import Iterator
from pathlib import Path

import orjson

from benchmarks.harness import Bench, Row, Usage, command

TRIAL = {"systems": {"s": {"model": "banditsum", "params": {"regularizer": "kl", "epochs": 1}}}}


def measure(bench: Bench) -> Iterator[Row]:
    """Once only: it is the longest benchmark, and the ratios of CPU time and memory hardly vary."""
    small, large = (_usage(bench, _repeated(bench, times)) for times in (1, 10))
    for work, one, ten in zip(("preparation", "a trial"), small, large, strict=True):
        detail = f"{ten.cpu_seconds:.0f} s against {one.cpu_seconds:.0f} s"
        yield Row(
            f"time of {work} at ten times the data", [ten.cpu_seconds / one.cpu_seconds], 11, detail, True
        )
        detail = f"{ten.private_mb:.0f} MB against {one.private_mb:.0f} MB"
        yield Row(
            f"memory of {work} at ten times the data", [ten.private_mb / one.private_mb], 1.5, detail, True
        )


def _usage(bench: Bench, data: Path) -> tuple[Usage, Usage]:
    prepared = bench.folder()
    preparing = command("-m", "leadsum", "-q", "prepare", data, "--out", prepared, "--processes", 1)
    shutil.rmtree(data)
    return preparing, bench.study(TRIAL, "--in-process", data=prepared)[0]


def _repeated(bench: Bench, times: int) -> Path:
    folder = bench.folder()
    for file in sorted(bench.data.glob("*.jsonl.gz")):
        records = [orjson.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
        with (folder / file.stem).open("wb") as out:
            for copy in range(times):
                out.writelines(
                    orjson.dumps(record | {"id": f"{record['id']}-{copy}"}) + b"\n" for record in records
                )
    return folder
