"""A registered model behind `mlflow models serve`, started with no compiled kernel."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

import leadsum
from benchmarks.harness import Bench, Row, median, over

REQUESTS = 21
_RATE = {"lr": 3e-3}
STUDY = {
    "name": "served",
    "data": {"limit": 200},
    "defaults": {"encoder": "light", "epochs": 1},
    "systems": {"s": {"model": "banditsum", "params": _RATE}},
    "assembly": {"late": {"model": "banditsum", "params": _RATE}, "classifier": {"trials": 1}},
}


def measure(bench: Bench) -> Iterator[Row]:
    """The model is LeadClassifySum, which loads two networks. Each request holds another news article."""
    out = bench.folder() / "out"
    results = leadsum.run(STUDY, data=bench.corpus().folder, out=out, in_process=True)
    name = "served" if results.get("recommended") == "lead_classify_sum" else "served-lead_classify_sum"
    sample = bench.corpus().split("test").sample(REQUESTS)
    texts = [" ".join(sample.document(index).sentences) for index in range(len(sample))]
    texts.sort(key=len)
    texts.insert(0, texts.pop(len(texts) // 2))  # the first is of the usual length
    loading, first, usual, repeated = [], [], [], []
    for _ in range(bench.repeats):
        began = time.perf_counter()
        with _server(out, name, bench.folder()) as url:
            loading.append(time.perf_counter() - began)
            seconds = [_answer_seconds(url, text) for text in texts]
            # An article that was seen before is answered sooner, since its words' stems are remembered.
            repeated.append(median(_answer_seconds(url, texts[0]) for _ in range(REQUESTS)))
        first.append(seconds[0])
        usual.append(median(seconds[1:]))
    detail = (
        f"{1000 * median(first):.0f} ms against {1000 * median(usual):.0f}, after {median(loading):.0f} s of "
        f"loading; the first article again takes {1000 * median(repeated):.0f} ms"
    )
    yield Row(
        "a served model's first answer, over its usual one", over(first, usual), 3, detail, at_most=True
    )


def _answer_seconds(url: str, text: str) -> float:
    began = time.perf_counter()
    requests.post(f"{url}/invocations", json={"inputs": {"text": [text]}}, timeout=600).raise_for_status()
    return time.perf_counter() - began


@contextmanager
def _server(study: Path, name: str, scratch: Path) -> Iterator[str]:
    """Its address, once it answers /ping, which does not touch the model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", f"models:/{name}/1"]
    command += ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{study}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "NUMBA_CACHE_DIR": str(scratch / "kernels"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    url, log = f"http://127.0.0.1:{port}", scratch / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, env=environment, cwd=scratch, stdout=output, stderr=output, start_new_session=True
        )
    try:
        while not _is_up(url):
            if server.poll() is not None:
                raise RuntimeError(f"The server stopped:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _is_up(url: str) -> bool:
    try:
        return requests.get(f"{url}/ping", timeout=600).ok
    except requests.ConnectionError:
        return False
