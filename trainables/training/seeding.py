"""A generator for each document of a batch: that of `np.random.default_rng(key)`, in a third of the time.

Most of NumPy's time goes on `SeedSequence`, whose results it keeps the same in every version. Here one
compiled call gives those results for a whole batch.
"""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from trainables.kernels import kernel

_LOW = 0xFFFFFFFF


def generators(keys: np.ndarray) -> list[np.random.Generator]:
    """One for each row of the [documents, 4] uint32 `keys`."""
    seeds = map(_Hashed, keys, _pcg64_seeds(keys))
    return [np.random.Generator(np.random.PCG64(seed)) for seed in seeds]  # type: ignore[arg-type]


class _Hashed(ISpawnableSeedSequence):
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
