"""Which documents make each step. It follows from the seed and the step, whatever the number of workers."""

import math
from dataclasses import dataclass, field

import numpy as np

from trainables.base import Batch
from trainables.corpus.store import Split
from trainables.training.seeding import generators

_BATCHES_SORTED_TOGETHER = 50


@dataclass
class Batches:
    train: Split
    size: int
    seed: int
    targets: np.ndarray | None = None
    shuffled: Split | None = None  # the same documents with their sentences shuffled, for the first epochs
    shuffled_epochs: int = 0
    _plan: dict[int, list[np.ndarray]] = field(default_factory=dict)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.train) / self.size)

    def epoch_and_offset(self, step: int) -> tuple[int, int]:
        return divmod(step, self.steps_per_epoch)

    def indices(self, step: int) -> np.ndarray:
        epoch, offset = self.epoch_and_offset(step)
        if epoch not in self._plan:
            self._plan = {epoch: self._bucket(np.random.default_rng([self.seed, epoch]))}
        return self._plan[epoch][offset]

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
        batches = [
            b for pool in pools for b in chunks(pool[np.argsort(lengths[pool], kind="stable")], self.size)
        ]
        return [batches[i] for i in rng.permutation(len(batches))]


def chunks(indices: np.ndarray, size: int) -> list[np.ndarray]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
