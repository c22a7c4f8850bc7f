"""An actor through which the driver and its workers pass what is neither a parameter nor a metric.

That is the job itself, its errors and the order to stop, so that Tune's configs and results stay readable.
The actor's process imports this module, so it imports nothing else of leadsum's, and starts quickly.
"""

import asyncio
import pickle
from collections import defaultdict
from contextlib import suppress
from typing import Any

import ray


def on_this_node() -> dict[str, str]:
    """A label selector. What only drives a job stays with the driver, and keeps no worker busy."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


class _Slots:
    """The actor that holds every mailbox. It keeps bytes, so its process imports none of their classes."""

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


def mailbox_actor() -> Any:
    """This driver's actor. The driver asks first, and the actor lives as long as it keeps the handle."""
    name = f"leadsum-mailbox-{ray.get_runtime_context().get_job_id()}"
    options = {"name": name, "get_if_exists": True, "label_selector": on_this_node()}
    return ray.remote(num_cpus=0)(_Slots).options(**options).remote()


class Mailbox:
    """One Tune trial's named slots."""

    def __init__(self, actor: Any, trial_id: str) -> None:
        self._actor, self._trial = actor, trial_id

    def put(self, slot: str, message: object) -> None:
        ray.get(self._actor.put.remote(self._trial, slot, pickle.dumps(message)))

    def get(self, slot: str) -> Any:
        """What the slot holds, or None."""
        return _opened(ray.get(self._actor.get.remote(self._trial, slot)))

    def take(self, slot: str, seconds: float) -> Any:
        """Empty the slot, waiting this long for it to be filled."""
        return _opened(ray.get(self._actor.take.remote(self._trial, slot, seconds)))

    def clear(self) -> None:
        self._actor.clear.remote(self._trial)


def _opened(message: bytes | None) -> Any:
    return None if message is None else pickle.loads(message)
