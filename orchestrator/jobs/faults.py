"""Telling a fault of the machine from a fault of the trial."""

import re

from trainables.errors import InputError, MachineError, RunError

# torch raises most of these as a plain RuntimeError.
_DEVICE_FAULT = re.compile(
    r"CUDA (\w+ )?error|CUDA driver|No CUDA GPUs|cuDNN error|CUDNN_STATUS_|CUBLAS_STATUS_|NCCL (error|comm)"
)


def is_machine_fault(error: Exception) -> bool:
    """Whether the same trial might succeed in a fresh process. Running out of memory is the trial's doing."""
    import torch

    if isinstance(error, InputError | RunError):
        return isinstance(error, MachineError)
    if isinstance(error, torch.AcceleratorError | torch.distributed.DistError):
        return True
    return isinstance(error, RuntimeError) and bool(_DEVICE_FAULT.search(str(error)))
