"""Work on threads that Ctrl-C does not wait for, as it would for those of a ThreadPoolExecutor."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Generic, TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="leadsum-background", daemon=True).start()
    return future


class Background(Generic[T]):
    """Named pieces of work, whose results and errors come back to the thread that started them."""

    def __init__(self) -> None:
        self._futures: dict[str, Future[T]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._futures)

    def start(self, name: str, work: Callable[[], T]) -> None:
        self._futures[name] = in_background(work)

    def collect(self, seconds: float) -> Iterator[tuple[str, T]]:
        """Those that have ended, after waiting up to this long for the first."""
        wait(self._futures.values(), seconds, FIRST_COMPLETED)
        for name in [name for name, future in self._futures.items() if future.done()]:
            yield name, self._futures.pop(name).result()
