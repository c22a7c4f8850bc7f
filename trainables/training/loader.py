"""A worker's micro-batches for each step. On a GPU, a thread makes them one step ahead."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch

from trainables.base import Batch
from trainables.encoders.base import Encoder, Prefetched
from trainables.training.batches import Batches, chunks
from trainables.training.workers import Workers

WeightedBatches = tuple[list[Batch], float]  # and the factor for the sum of their losses


class Loader:
    """On a CPU nothing is prefetched: the thread would only take time from the step's own cores."""

    def __init__(self, batches: Batches, encoder: Encoder, workers: Workers, prefetch: bool) -> None:
        self._batches, self._encoder, self._workers = batches, encoder, workers
        self._thread = ThreadPoolExecutor(1, "leadsum-prefetch") if prefetch else None
        self._ahead: dict[tuple[int, int], Future[WeightedBatches]] = {}

    def get(self, step: int, micro_batch: int) -> WeightedBatches:
        """A step that is asked for again gets fresh generators, and so the same draws."""
        if self._thread is None:
            return self._load(step, micro_batch)
        now, following = (step, micro_batch), (step + 1, micro_batch)
        loading = self._ahead.get(now) or self._thread.submit(self._prefetch, *now)
        self._ahead = {following: self._thread.submit(self._prefetch, *following)}
        return loading.result()

    def _load(self, step: int, micro_batch: int) -> WeightedBatches:
        indices, workers = self._batches.indices(step), self._workers
        own = self._batches.shares(indices, workers.count)[workers.rank]
        if len(own) == 0:  # an idle worker still joins the exchange of gradients
            return [self._batches.load(step, indices[:1])], 0.0
        weight = workers.count / len(indices)  # DistributedDataParallel averages over the workers
        return [self._batches.load(step, part) for part in chunks(own, micro_batch)], weight

    def _prefetch(self, step: int, micro_batch: int) -> WeightedBatches:
        parts, weight = self._load(step, micro_batch)
        device = self._workers.device
        # A new thread would pin its memory through GPU 0. The index -1 selects nothing.
        with torch.cuda.device(device if device.type == "cuda" else -1):
            return [
                part._replace(examples=Prefetched(part.examples, self._encoder)) for part in parts
            ], weight
