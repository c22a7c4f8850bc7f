import numpy as np

from benchmarks.gpu import covered


def test_busy_time_counts_overlapping_kernels_once():
    rng = np.random.default_rng(0)
    for _ in range(20):
        spans = [(start, start + length) for start, length in rng.integers(0, (100, 20), (10, 2)).tolist()]
        assert covered(spans) == len({tick for span in spans for tick in range(*span)})
