"""Faults of the machine, which are never a trial's result, and stages that are slow to close."""

import pytest
import torch

from orchestrator.stages.jobs import JobResult
from tests.integration.faults.probe import FAULTS
from tests.integration.faults.resumption import check_finished
from trainables.errors import RunError

ONE = {"model": "banditsum"}


@pytest.mark.parametrize(
    ("error", "is_fault"),
    [
        *((fault, True) for fault in FAULTS.values()),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), True),
        (RuntimeError("CUDA driver initialization failed, you might not have a CUDA gpu."), True),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."), False),
        (RuntimeError("mat1 and mat2 shapes cannot be multiplied"), False),
        (RunError("The gradient is nan at step 3."), False),
    ],
)
def test_which_errors_are_the_machine_s(error, is_fault):
    result = JobResult.of(error)
    assert (result.machine_fault, result.halts) == (is_fault, is_fault)


@pytest.mark.slow
def test_a_fault_is_retried_in_fresh_processes_and_then_stops_the_study_resumably(study):
    study.describe(systems={"base": ONE}, assembly=None)
    study.plant("download", "nccl", "cuda")
    told = [line for line in study.run().finish(1).stderr.splitlines() if line.startswith(("Warn", "Error"))]
    assert told[0].startswith("Warning: search/base/0 runs again in a fresh process, after: Cannot download")
    assert "after: DistBackendError: NCCL error" in told[1]
    assert told[2].endswith(
        "AcceleratorError: CUDA error: an illegal memory access was encountered. "
        "The same command resumes the study."
    )
    assert len({event["pid"] for event in study.steps()}) == 3
    study.run("--in-process").finish()
    assert study.numbers("search/base", 0) == [0, 1, 2, 2, 2, 2, 3, 4, 5]
    check_finished(study, trials={"search/base": 1})


@pytest.mark.slow
def test_trials_go_on_while_a_stage_closes(study):
    study.describe(systems={"a": ONE, "b": ONE}, assembly=None)
    study.hold("search/a", "end")
    driver = study.run("--until", "assemble")
    study.held(driver)
    driver.wait_for(lambda: "search/b: done" in driver.stderr)
    assert "search/a: done" not in driver.stderr
    study.release()
    driver.finish()
