"""A parallel `map` on this machine's cores, for work that is done before Ray starts."""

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
from typing import TYPE_CHECKING, Any

import loky

from trainables.errors import InputError, RunError

if TYPE_CHECKING:
    from trainables.corpus.preparing import Mapper

_SMALL = 8  # items, which take less time than starting a worker
_QUEUED = 3  # items for each worker
_AHEAD = 8  # unread results for each process


@contextmanager
def local_mapper(processes: int | None = None) -> Iterator["Mapper"]:
    """An ordered `map` over this process and `processes` - 1 others: by default, one process a core."""
    if processes is not None and processes < 1:
        raise InputError(f"The number of processes must be at least 1, not {processes}.")
    workers = (processes or loky.cpu_count()) - 1
    if not workers:
        yield map
        return
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_follow, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield functools.partial(_map, pool, workers)
    finally:
        pool.shutdown(kill_workers=True)


def _map(pool: Executor, workers: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from (future.result() for future in _futures(pool, workers, function, iter(items)))
    except BrokenExecutor as error:
        raise RunError("A worker process died, perhaps for lack of memory. Try fewer processes.") from error


def _futures(
    pool: Executor, workers: int, function: Callable[[Any], Any], items: Iterator[Any]
) -> Iterator[Future[Any]]:
    """The input is read lazily, and this process takes whatever the workers have no room for."""
    head = list(itertools.islice(items, _SMALL + 1))
    room = _QUEUED * workers if len(head) > _SMALL else 0
    pending: deque[Future[Any]] = deque()
    for item in itertools.chain(head, items):
        if sum(not future.done() for future in pending) < room:
            pending.append(pool.submit(function, item))
        else:
            pending.append(Future())
            pending[-1].set_result(function(item))
        while pending and (pending[0].done() or len(pending) > _AHEAD * (workers + 1)):
            yield pending.popleft()
    yield from pending


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end if it is killed, which loky's workers outlive."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
