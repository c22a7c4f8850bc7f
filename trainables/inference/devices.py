"""Where a model runs: on which device, and on how many of the CPU's threads."""

import re
import threading

from trainables.errors import InputError


def check_device(name: str | None) -> None:
    """Refuse a device that this machine does not have. Only a GPU's name makes it import torch."""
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


def resolve_device(name: str | None) -> str:
    """The device of that name. By default it is the GPU, if there is one."""
    import torch

    if name in (None, "auto"):
        return "cuda" if torch.cuda.is_available() else "cpu"
    return str(name)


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
