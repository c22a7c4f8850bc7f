import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.storage import open_storage, s3
from orchestrator.storage.base import LOCK, Holder
from tests.services import wait_until
from trainables.errors import InputError, RunError

ELSEWHERE = Holder(host="elsewhere", pid=1, process_table="another", token="theirs")


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(s3, "HEARTBEAT_SECONDS", 0.3)


def test_a_second_driver_is_refused_until_the_first_leaves(storage):
    second = open_storage(storage.location)
    with storage.lock():
        storage.delete("")
        with pytest.raises(InputError, match=f"process {os.getpid()} on"), second.lock():
            pass
    with second.lock():
        second.write("mine", b"")


def test_a_killed_driver_does_not_block(storage, monkeypatch):
    code = f"from orchestrator.storage import *\nwith open_storage({storage.location!r}).lock(): input('>')"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as driver:
        assert driver.stdout.read(1) == b">"
        driver.kill()
    monkeypatch.setattr(s3, "BEATS_PER_LEASE", None)  # watching the lease would raise
    with storage.lock():
        assert Holder.decode(storage.read(LOCK)).pid == os.getpid()


def test_one_of_several_drivers_takes_over_a_silent_lease(remote):
    remote.write(LOCK, ELSEWHERE.encode())
    all_decided = threading.Barrier(3, timeout=60)

    def drives(_):
        try:
            with open_storage(remote.location).lock():
                all_decided.wait()
                return True
        except InputError:
            all_decided.wait()
            return False

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(drives, range(3))) == [False, False, True]


def test_a_driver_that_lost_its_lease_stops_writing(remote):
    def is_stopped():
        try:
            remote.write("ledger", b"")
        except RunError as error:
            return "took over" in str(error)
        return False

    with remote.lock():
        open_storage(remote.location).write(LOCK, ELSEWHERE.encode())
        wait_until(is_stopped, seconds=20)
    assert Holder.decode(remote.read(LOCK)) == ELSEWHERE
