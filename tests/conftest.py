from contextlib import suppress
from pathlib import Path

import pytest

with suppress(ModuleNotFoundError):  # tests/gpu runs on machines without it
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real corpora that cannot be redistributed, kept beside the checkout."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return path
