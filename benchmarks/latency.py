"""How long one summary takes in a program that has torch's default threads, on an idle or a busy machine."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import leadsum


def seconds_a_summary(model: Path, texts: list[str], busy: bool) -> float:
    """The mean by the clock, in a new process; if `busy`, beside a process that spins on each core."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    with ExitStack() as stack:
        if busy:
            for core in os.sched_getaffinity(0):
                spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                stack.callback(spinner.kill)
                os.sched_setaffinity(spinner.pid, {core})
        command = [sys.executable, "-m", "benchmarks.latency", str(model)]
        return float(subprocess.check_output(command, input=json.dumps(texts), text=True, env=environment))


def _time_summaries(model: leadsum.Model, texts: list[str]) -> float:
    model.summarize_many(texts)  # every word is then stemmed, as in a service that has run for a while
    began = time.perf_counter()
    for text in texts:
        model.summarize(text)
    return (time.perf_counter() - began) / len(texts)


if __name__ == "__main__":
    print(_time_summaries(leadsum.load_model(sys.argv[1], device="cpu"), json.load(sys.stdin)))
