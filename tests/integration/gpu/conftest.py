"""Each test runs on the CPU, and on CUDA where there is a device: `pytest tests/integration/gpu -m gpu`."""

import pytest
import torch

from tests.bench import Bench

NEEDS_CUDA = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
def device(request, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # fp32 is compared with the CPU's
    return torch.device(request.param)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    torch.set_num_threads(1)
    return Bench(tmp_path_factory.mktemp("bench"))
