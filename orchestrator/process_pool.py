"""A parallel `map` on this machine's cores, for work that is done before Ray starts.

It uses loky, whose workers need no `if __name__ == "__main__"` in the user's script. The calling process
works too, so small inputs start no worker at all.
"""

import functools
import itertools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

import loky

from trainables.errors import InputError, RunError

_FEW_ITEMS = 8  # so many take less time than starting a worker
_QUEUED_PER_WORKER = 3
_UNREAD_PER_PROCESS = 8


@contextmanager
def local_mapper(processes: int | None = None) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that keeps the order of its input, and reads it lazily.

    Args:
        processes: How many share the work, this one included. By default, one for each core.
    """
    if processes is not None and processes < 1:
        raise InputError(f"The number of processes must be at least 1, not {processes}.")
    workers = (processes or loky.cpu_count()) - 1
    if not workers:
        yield map
        return
    env = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    pool = loky.ProcessPoolExecutor(workers, initializer=_end_with_parent, initargs=(os.getpid(),), env=env)
    try:
        yield functools.partial(_map, pool, workers)
    finally:
        pool.shutdown(kill_workers=True)


def _map(pool: Executor, workers: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """This process computes an item itself whenever the workers' queue is full."""
    items = iter(items)
    head = list(itertools.islice(items, _FEW_ITEMS + 1))
    most_queued = _QUEUED_PER_WORKER * workers if len(head) > _FEW_ITEMS else 0
    pending: deque[Future[Any]] = deque()
    try:
        for item in itertools.chain(head, items):
            if sum(not future.done() for future in pending) < most_queued:
                pending.append(pool.submit(function, item))
            else:
                pending.append(Future())
                pending[-1].set_result(function(item))
            while pending and (pending[0].done() or len(pending) > _UNREAD_PER_PROCESS * (workers + 1)):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    except BrokenExecutor as error:
        raise RunError("A worker process died, perhaps for lack of memory. Try fewer processes.") from error


def _end_with_parent(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and exit if it is killed, which loky's workers outlive."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
