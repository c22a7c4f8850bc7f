import os
import shutil
import subprocess
import sys
from pathlib import Path

import trainables

PROGRAM = """
from trainables.corpus import marks
marks.count_marks(["A, b."])
print(sum(marks._count.stats.cache_hits.values()))
"""


def test_kernels_are_cached_where_the_install_cannot_be_written_to(tmp_path):
    install = shutil.copytree(
        Path(trainables.__file__).parent,
        tmp_path / "trainables",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()  # a file in the way stops root too, unlike permissions
    environment = os.environ | {
        "HOME": str(tmp_path / "home"),
        "XDG_CACHE_HOME": str(tmp_path / "home/.cache"),
    }
    hits = [
        subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment)
        for _ in range(2)
    ]
    assert [int(count) for count in hits] == [0, 1]
    assert list((tmp_path / "home").rglob("*.nbi"))
