"""A parallel `map` on this machine's cores, for work that is done before Ray starts.

`multiprocessing` either forks, which is unsafe beside threads, or runs the user's script again in each
worker. These workers are plain interpreters on a pipe, so they also end when their parent is killed.
"""

import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from trainables.corpus.preparing import Mapper

_SMALL = 8  # items, which take less time than starting a worker
_AHEAD = 8  # unread results for each process


@contextmanager
def local_mapper(processes: int | None = None) -> Iterator["Mapper"]:
    """An ordered `map` over this process and `processes` - 1 others. The function must be importable."""
    if processes is not None and processes < 1:
        raise InputError(f"The number of processes must be at least 1, not {processes}.")
    helpers = (processes or _usable_cores()) - 1
    if not helpers:
        yield map
        return
    pool = _Pool(helpers)
    try:
        yield pool.map
    finally:
        pool.close()


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as file:  # noqa: PTH123
        quota, period = map(int, file.read().split())  # a container's share; "max" where it has none
        return max(1, min(cores, round(quota / period)))
    return cores


class _Pool:
    """A thread waits on each worker. The calling thread takes whatever they have no room for."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._starting = threading.Lock()
        self._closed = False

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        items = iter(items)
        head = list(itertools.islice(items, _SMALL + 1))
        room = 3 * self._size if len(head) > _SMALL else 0
        pending: deque[Future[Any]] = deque()
        for item in itertools.chain(head, items):
            if sum(not future.done() for future in pending) < room:
                pending.append(self._threads.submit(self._ask, function, item))
            else:
                pending.append(Future())
                pending[-1].set_result(function(item))
            while pending and (pending[0].done() or len(pending) > _AHEAD * (self._size + 1)):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for worker in self._workers.values():
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            with suppress(BrokenPipeError), worker:  # closes the pipes and waits
                pass

    def _ask(self, function: Callable[[Any], Any], item: Any) -> Any:
        worker = self._worker()
        try:
            worker.stdin.write(pickle.dumps((function, item)))
            worker.stdin.flush()
            failed, result = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise RunError(
                "A worker process died, perhaps for lack of memory. Try fewer processes."
            ) from error
        if failed:
            raise result
        return result

    def _worker(self) -> Any:
        with self._starting:
            if threading.get_ident() not in self._workers and not self._closed:
                self._workers[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
                    start_new_session=True,  # Ctrl-C is for the parent to handle
                )
            return self._workers[threading.get_ident()]


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, item = pickle.load(sys.stdin.buffer)
            try:
                answer = False, function(item)
            except Exception as error:
                answer = True, error
            answers.write(pickle.dumps(answer))
            answers.flush()
    os._exit(0)  # the parent is gone, so flushing at exit could only fail
