"""An actor through which the driver and its workers pass what is neither a parameter nor a metric.

That is the job itself, the errors, and the word to stop. Tune's configs and results stay readable.
"""

import asyncio
import pickle
from collections import defaultdict
from contextlib import suppress
from typing import Any

import ray


class _Slots:
    """It holds bytes, so that its process imports none of their classes."""

    def __init__(self) -> None:
        self._slots: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._changed = asyncio.Condition()

    async def put(self, trial: str, slot: str, message: bytes) -> None:
        async with self._changed:
            self._slots[trial][slot] = message
            self._changed.notify_all()

    async def get(self, trial: str, slot: str) -> bytes | None:
        return self._slots[trial].get(slot)

    async def take(self, trial: str, slot: str, seconds: float) -> bytes | None:
        async with self._changed:
            with suppress(TimeoutError):  # at 0 seconds, this times out even if the slot is full
                await asyncio.wait_for(self._changed.wait_for(lambda: slot in self._slots[trial]), seconds)
            return self._slots[trial].pop(slot, None)

    async def clear(self, trial: str) -> None:
        self._slots.pop(trial, None)


def open_post(label_selector: dict[str, str]) -> Any:
    """Start the actor. It lives as long as the handle that this returns."""
    options = {"name": _name(), "get_if_exists": True, "label_selector": label_selector}
    return ray.remote(num_cpus=0)(_Slots).options(**options).remote()


def find_post() -> Any:
    return ray.get_actor(_name())


class Mailbox:
    """One Tune trial's named slots."""

    def __init__(self, post: Any, trial_id: str) -> None:
        self._post, self._trial = post, trial_id

    def put(self, slot: str, message: object) -> None:
        ray.get(self._post.put.remote(self._trial, slot, pickle.dumps(message)))

    def get(self, slot: str) -> Any:
        """What the slot holds, or None."""
        return _opened(ray.get(self._post.get.remote(self._trial, slot)))

    def take(self, slot: str, seconds: float) -> Any:
        """Empty the slot, waiting this long for it to be filled."""
        return _opened(ray.get(self._post.take.remote(self._trial, slot, seconds)))

    def clear(self) -> None:
        self._post.clear.remote(self._trial)


def _opened(message: bytes | None) -> Any:
    return None if message is None else pickle.loads(message)


def _name() -> str:
    return f"leadsum-mailbox-{ray.get_runtime_context().get_job_id()}"
