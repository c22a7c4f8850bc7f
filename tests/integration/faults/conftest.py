from pathlib import Path

import pytest

from tests.integration.faults.studies import small_study


@pytest.fixture
def study(monkeypatch):
    if not Path("/proc/self/stat").exists():
        pytest.skip("finds processes through /proc")
    with small_study() as small:
        for name in ("XDG_CACHE_HOME", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.setenv(name, small.env[name])
        yield small
