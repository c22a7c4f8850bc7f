import itertools
import os
import subprocess
import sys

import pytest

from orchestrator.process_pool import local_mapper
from tests import CHECKOUT
from trainables.errors import RunError

UNGUARDED = """
import itertools, operator, os, signal
from orchestrator.process_pool import local_mapper
signal.signal(2, signal.default_int_handler)  # a background job starts with it ignored
with local_mapper(2) as mapper:
    for pid in mapper(operator.call, itertools.repeat(os.getpid)):
        if pid != os.getpid():
            print(pid, flush=True)
            os.kill(os.getpid(), {signal})
"""


def test_results_keep_their_order_and_the_input_is_read_lazily():
    numbers = itertools.count()
    with local_mapper(3) as mapper:
        assert list(itertools.islice(mapper(str, numbers), 200)) == [str(n) for n in range(200)]
    assert next(numbers) < 240


def test_an_error_in_a_worker_reaches_the_caller():
    with local_mapper(2) as mapper, pytest.raises(ValueError, match="'first'"):
        list(mapper(int, ["first", *"123456789"]))


def test_a_dead_worker_is_reported():
    with local_mapper(2) as mapper, pytest.raises(RunError, match="died"):
        list(mapper(exec, ["import os; os._exit(1)", *["pass"] * 9]))


@pytest.mark.parametrize("signal", [2, 9])
def test_workers_end_with_a_script_that_has_no_main_guard(tmp_path, signal):
    (tmp_path / "script.py").write_text(UNGUARDED.format(signal=signal))
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    # The worker shares the script's standard error, so this returns only once both have gone.
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, env=environment, timeout=60
    )
    assert len(done.stdout.split()) == 1
    assert done.returncode == -signal


def test_a_worker_sees_no_gpu_and_the_caller_keeps_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with local_mapper(2) as mapper:
        assert next(mapper(os.getenv, ["CUDA_VISIBLE_DEVICES"] * 9)) == ""
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"
