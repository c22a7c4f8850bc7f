import os
import shutil
import subprocess
import sys
from pathlib import Path

import trainables

PROGRAM = """
from trainables.corpus import example
example.count_marks(["A, b."])
print(sum(example._count.stats.cache_hits.values()))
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


MODULES = {
    "sizes": "STEP = 1\n",
    "inner": "from sizes import STEP\n@kernel\ndef inner(x):\n    return x + STEP\n",
    "middle": "from inner import inner\n@kernel(error_model='numpy')\ndef middle(x):\n    return inner(x)\n",
    "outer": "from middle import middle\n@kernel\ndef outer(x):\n    return middle(x)\n",
}
CALL = "from outer import outer; print(outer(10), sum(outer.stats.cache_hits.values()))"


def test_a_cached_kernel_follows_edits_to_what_it_calls(tmp_path):
    def write(name, source):
        (tmp_path / f"{name}.py").write_text("from trainables.kernels import kernel\n" + source)

    def result_and_hits():
        environment = os.environ | {"PYTHONPATH": str(Path(trainables.__file__).parents[1])}
        output = subprocess.check_output([sys.executable, "-B", "-c", CALL], cwd=tmp_path, env=environment)
        return [int(number) for number in output.split()]

    for name, source in MODULES.items():
        write(name, source)
    assert [result_and_hits(), result_and_hits()] == [[11, 0], [11, 1]]
    write("inner", MODULES["inner"].replace("+", "-"))
    assert result_and_hits() == [9, 0]
    write("sizes", "STEP = 2\n")
    assert result_and_hits() == [8, 0]
