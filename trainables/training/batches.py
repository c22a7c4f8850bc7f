"""Which documents make each step, and loading a worker's share of them.

A step's documents, and each one's random numbers, follow from the seed and the step alone. So neither
resuming nor the number of workers changes them.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.random.bit_generator import ISpawnableSeedSequence

from trainables.base import Batch, Trainable
from trainables.corpus.split import Split
from trainables.encoders.base import Prefetched
from trainables.kernels import kernel
from trainables.training.workers import Workers

_BATCHES_SORTED_TOGETHER = 50
_LOW = 0xFFFFFFFF  # the low 32 bits

WeightedBatches = tuple[list[Batch], float]  # micro-batches, and the factor for the sum of their losses


@dataclass
class Batches:
    """The global batch of each step.

    Attributes:
        train: The training documents.
        size: Documents in a batch, over all workers.
        seed: The trial's.
        targets: For a classifier, [documents, 2]: a label and a weight.
        shuffled: The same documents with their sentences shuffled.
        shuffled_epochs: How many of the first epochs read those instead.
    """

    train: Split
    size: int
    seed: int
    targets: np.ndarray | None = None
    shuffled: Split | None = None
    shuffled_epochs: int = 0
    _epochs: dict[int, list[np.ndarray]] = field(default_factory=dict)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.train) / self.size)

    def epoch_and_offset(self, step: int) -> tuple[int, int]:
        return divmod(step, self.steps_per_epoch)

    def indices(self, step: int) -> np.ndarray:
        """The places in `train` of this step's documents."""
        epoch, offset = self.epoch_and_offset(step)
        if epoch not in self._epochs:
            self._epochs = {epoch: self._bucket(np.random.default_rng([self.seed, epoch]))}
        return self._epochs[epoch][offset]

    def shares(self, indices: np.ndarray, workers: int) -> list[np.ndarray]:
        """A batch's documents for each worker, with about as many words, since all wait for the slowest."""
        if workers == 1:
            return [indices]
        shares: list[list[int]] = [[] for _ in range(workers)]
        words = np.zeros(workers, np.int64)
        longest_first = indices[np.argsort(-self.train.word_counts[indices], kind="stable")]
        for deal in chunks(longest_first, workers):
            for index, rank in zip(deal, np.argsort(words, kind="stable"), strict=False):
                shares[rank].append(index)
                words[rank] += self.train.word_counts[index]
        return [np.array(share, np.int64) for share in shares]

    def load(self, step: int, indices: np.ndarray) -> Batch:
        epoch, _ = self.epoch_and_offset(step)
        split = self.shuffled if self.shuffled and epoch < self.shuffled_epochs else self.train
        keys = np.array([[self.seed, epoch, index, 1] for index in indices.tolist()], np.uint32)
        return Batch(
            [split[index] for index in indices.tolist()],
            generators(keys),
            None if self.targets is None else self.targets[indices],
        )

    def _bucket(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Documents of similar length share a batch, so that little of it is padding."""
        order, lengths = rng.permutation(len(self.train)), self.train.sentence_counts
        pools = chunks(order, self.size * _BATCHES_SORTED_TOGETHER)
        by_length = (pool[np.argsort(lengths[pool], kind="stable")] for pool in pools)
        batches = [batch for pool in by_length for batch in chunks(pool, self.size)]
        return [batches[i] for i in rng.permutation(len(batches))]


class Loader:
    """Loads one worker's micro-batches.

    With `prefetch`, a thread loads and collates them one step ahead. That pays only on a GPU: on a CPU the
    thread would take time from the step's own cores.
    """

    def __init__(self, batches: Batches, model: Trainable, workers: Workers, prefetch: bool) -> None:
        self._batches, self._collators, self._workers = batches, model.collators(), workers
        self._thread = ThreadPoolExecutor(1, "leadsum-prefetch") if prefetch else None
        self._ahead: dict[tuple[int, int], Future[WeightedBatches]] = {}

    def get(self, step: int, micro_batch: int) -> WeightedBatches:
        """This step's micro-batches. Asked for again, they have fresh generators, and so the same draws."""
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
            parts = [part._replace(examples=Prefetched(part.examples, self._collators)) for part in parts]
        return parts, weight


def chunks(indices: np.ndarray, size: int) -> list[np.ndarray]:
    """`indices` in consecutive parts of `size`. The last may be shorter."""
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def generators(keys: np.ndarray) -> list[np.random.Generator]:
    """`np.random.default_rng(key)` for each row of the [documents, 4] uint32 `keys`, three times as fast.

    Most of NumPy's time goes on `SeedSequence`, whose results it keeps the same in every version. Here one
    compiled call gives those results for a whole batch.
    """
    seeds = map(_KnownSeedSequence, keys, _pcg64_seeds(keys))
    return [np.random.Generator(np.random.PCG64(seed)) for seed in seeds]  # type: ignore[arg-type]


class _KnownSeedSequence(ISpawnableSeedSequence):
    """A `SeedSequence` whose answer to PCG64 is known already."""

    def __init__(self, key: np.ndarray, seed: np.ndarray) -> None:
        self._key, self._seed, self._children = key, seed, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        if n_words == len(self._seed) and dtype is np.uint64:
            return self._seed
        return np.random.SeedSequence(self._key).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        parent = np.random.SeedSequence(self._key, n_children_spawned=self._children)
        self._children += n_children
        return parent.spawn(n_children)


@kernel
def _pcg64_seeds(keys: np.ndarray) -> np.ndarray:
    """`SeedSequence(key).generate_state(4, np.uint64)` for each row: O'Neill's seed_seq_fe, in 32 bits."""
    seeds, pool = np.zeros((len(keys), 4), np.uint64), np.empty(4, np.int64)
    for row in range(len(keys)):
        constant = 0x43B0D7E5
        for word in range(4):
            pool[word], constant = _hash(np.int64(keys[row, word]), constant, 0x931E8875)
        for source in range(4):
            for target in range(4):
                if source != target:
                    hashed, constant = _hash(pool[source], constant, 0x931E8875)
                    mixed = (0xCA01F9DD * pool[target] - 0x4973F715 * hashed) & _LOW
                    pool[target] = mixed ^ (mixed >> 16)
        constant = 0x8B51F9DD
        for word in range(8):
            hashed, constant = _hash(pool[word % 4], constant, 0x58F38DED)
            seeds[row, word // 2] |= np.uint64(hashed) << np.uint64(32 * (word % 2))
    return seeds


@kernel
def _hash(value: int, constant: int, multiplier: int) -> tuple[int, int]:
    following = (constant * multiplier) & _LOW
    value = ((value ^ constant) * following) & _LOW
    return value ^ (value >> 16), following
