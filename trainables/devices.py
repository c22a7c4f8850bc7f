"""Where a model runs: on which device, and on how many of the CPU's threads."""

import logging
import re
import threading
import warnings

from trainables.errors import InputError

_log = logging.getLogger("leadsum")


def gpu_fault(name: str) -> str | None:
    """Why a GPU cannot be used, or None if it can. This opens a CUDA context, which the process keeps.

    An operation is run, as torch also counts a GPU whose driver is too old or that it lacks kernels for.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error
            (torch.ones(1, device=name) + 1).item()
    except Exception as error:  # torch raises several classes, with no common base
        cause = str(error).strip().partition("\n")[0].removesuffix(".")
        return f"The GPU {name} cannot be used with torch {torch.__version__}: {cause}."
    return None


def check_device(name: str | None) -> None:
    """Refuse a device that this machine lacks or cannot use. Only a GPU's name makes it import torch."""
    if name in (None, "auto", "cpu"):
        return
    match = re.fullmatch(r"cuda(?::(0|[1-9][0-9]*))?", str(name))
    if not match:
        raise InputError(f"Unknown device {str(name)!r}. Choose from: auto, cpu, cuda, cuda:N.")
    import torch

    count = torch.cuda.device_count()
    if int(match[1] or 0) >= count:
        present = ", ".join(["cpu", *(f"cuda:{index}" for index in range(count))])
        raise InputError(f"There is no device {str(name)!r} here: torch {torch.__version__} finds {present}.")
    if fault := gpu_fault(str(name)):
        raise InputError(fault)


def resolve_device(name: str | None) -> str:
    """The device of that name. By default it is the first GPU that works, or else the CPU."""
    import torch

    if name not in (None, "auto"):
        return str(name)
    for index in range(torch.cuda.device_count()):
        device = f"cuda:{index}" if index else "cuda"  # the program's current one comes first
        if not (fault := gpu_fault(device)):
            return device
        _log.warning("%s Going on without it.", fault)
    return "cpu"


def has_bf16(device: str) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulated, that is slower than fp32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


class _OneThread:
    """Runs torch on the calling thread alone, and then gives the program its own setting back.

    A small model's operations are too short to share out. On a busy machine each of them would wait for a
    second thread to get a core, and a summary would take many times as long.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._setting = 1

    def __enter__(self) -> None:
        import torch

        with self._lock:
            current = torch.get_num_threads()  # a thread's first call takes on the latest setting of any
            if self._callers == 0:
                self._setting = current
            self._callers += 1
            torch.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        import torch

        with self._lock:
            self._callers -= 1
            torch.set_num_threads(self._setting)


one_thread = _OneThread()
