import tarfile
from pathlib import Path

import pytest

from tests.integration.stages.conftest import run  # noqa: F401


@pytest.fixture
def unpack(tmp_path):
    def unpack(name):
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
            archive.extractall(tmp_path / name, filter="data")
        return tmp_path / name

    return unpack
