import numpy as np
import pytest

from benchmarks import gpu
from benchmarks.gpu import covered


def test_busy_time_counts_overlapping_kernels_once():
    rng = np.random.default_rng(0)
    for _ in range(20):
        spans = [(start, start + length) for start, length in rng.integers(0, (100, 20), (10, 2)).tolist()]
        assert covered(spans) == len({tick for span in spans for tick in range(*span)})


@pytest.mark.slow
@pytest.mark.parametrize("case", gpu.COVERAGE, ids=lambda case: case.model)
def test_the_coverage_models_are_measured(bench, device, case, tmp_path):
    train = bench.data("banditsum")[0].sample(4)
    arguments = gpu._parser().parse_args(["--device", str(device), "--steps", "2", "--batch-size", "2"])
    speed, busy = gpu._measure(
        case, gpu._random_bert(train, tmp_path / "bert", 1), train, tmp_path, arguments
    )
    assert speed > 0
    assert busy is None if device.type == "cpu" else 0 < busy <= 1
