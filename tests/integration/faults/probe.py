"""A plug-in that records every training step, and waits or misbehaves where a test says so.

The test appends `install(folder)` to it. In that folder, `steps.jsonl` is the record, and `hold.json` names
the stage and step to wait at. The step "end" is the driver's, just before it writes the stage's manifest.
`faults.json` lists faults of the machine, which the first trial meets one after another at its third step.
"""

import functools
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch

from trainables.errors import MachineError
from trainables.training.trainer import Trainer

FAULTS = {
    "cuda": torch.AcceleratorError("CUDA error: an illegal memory access was encountered\nFor debugging, …"),
    "nccl": torch.distributed.DistBackendError("NCCL error in: ProcessGroupNCCL.cpp, unhandled system error"),
    "download": MachineError("Cannot download a model (ConnectError: no route)."),
}


def install(folder):
    def step(original, loop, number):
        stage, _, _, trial = str(loop.folder).rpartition("/stages/")[2].rsplit("/", 3)
        place = {"rank": loop.workers.rank, "node": os.environ.get("TEST_NODE"), "pid": os.getpid()}
        event = {"stage": stage, "trial": int(trial), "step": number, **place}
        record(Path(folder, "steps.jsonl"), event)
        wait(Path(folder), event)
        if number == 2 and loop.workers.rank == loop.workers.count - 1:
            break_down(Path(folder, "faults.json"))
        if stage == "search/faulty":
            misbehave(loop, int(trial), number)
        return original(loop, number)

    def finish(original, scheduler, stage, result):
        wait(Path(folder), {"stage": stage, "step": "end", "pid": os.getpid()})
        return original(scheduler, stage, result)

    wrap(Trainer, "step", step)
    if driver := sys.modules.get("orchestrator.study.scheduler"):
        wrap(driver.StageScheduler, "_finish", finish)


def misbehave(loop, trial, step):
    if trial == 1 and step == 0:
        objective = loop.objective
        loop.objective = lambda outputs: objective(outputs) | {"score": 0.0}
    if trial == 2 and loop.workers.rank == loop.workers.count - 1:
        raise ZeroDivisionError("planted")
    if trial == 3:
        for parameter in loop.model.parameters():
            parameter.register_hook(lambda gradient: gradient * float("nan"))


def break_down(path):
    faults = json.loads(path.read_text()) if path.exists() else []
    if faults:
        path.write_text(json.dumps(faults[1:]))
        raise FAULTS[faults[0]]


def wait(folder, event):
    if is_held(folder, event):
        record(folder / "held.jsonl", event)
    while is_held(folder, event):
        time.sleep(0.02)


def is_held(folder, event):
    with suppress(FileNotFoundError):
        return json.loads((folder / "hold.json").read_text()).items() <= event.items()
    return False


def record(path, event):
    with path.open("a") as file:
        file.write(json.dumps(event) + "\n")


def wrap(owner, name, wrapper):
    """A process loads a plug-in once for each job."""
    original = getattr(getattr(owner, name), "__wrapped__", getattr(owner, name))
    setattr(owner, name, functools.wraps(original)(lambda *arguments: wrapper(original, *arguments)))
