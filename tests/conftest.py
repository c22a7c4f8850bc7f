from contextlib import suppress
from pathlib import Path

import pytest
import torch

from tests.bench import Bench

with suppress(ModuleNotFoundError):  # tests/integration/gpu runs on machines without it
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    torch.set_num_threads(1)
    return Bench(tmp_path_factory.mktemp("bench"))


@pytest.fixture(scope="session")
def shared_data():
    """Real corpora that cannot be redistributed, kept beside the checkout."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return path
