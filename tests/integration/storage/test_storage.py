"""What local folders and S3 have in common."""

import pickle
import resource
import subprocess
import sys

import pytest

from orchestrator.storage import localize, open_storage
from trainables.errors import InputError, RunError


def test_files_are_written_read_and_listed(storage):
    storage.write("a/b/β 1+1.bin", b"123")
    storage.write("a/empty", b"")
    storage.write_json("ab.json", {"x": 1})
    copy = pickle.loads(pickle.dumps(storage))
    assert copy.read("a/b/β 1+1.bin") == b"123"
    assert copy.read_json("ab.json") == {"x": 1}
    assert list(copy.list()) == ["a/b/β 1+1.bin", "a/empty", "ab.json"]
    assert copy.list("a") == copy.list("a/") == {"a/b/β 1+1.bin": 3, "a/empty": 0}
    assert copy.list("ab.json") == copy.list("absent") == {}
    assert all(map(copy.exists, ["", "a", "a/empty"]))
    assert not copy.exists("ab")


def test_deleting_a_folder_spares_its_namesakes(storage):
    for name in ("a/1", "a/b/2", "ab", "c"):
        storage.write(name, b"x")
    for name in ("a", "c", "absent"):
        storage.delete(name)
    assert storage.list() == {"ab": 1}
    assert not storage.exists("a")
    assert not storage.fetch("a").exists()
    with pytest.raises(FileNotFoundError, match="a/1"):
        storage.read("a/1")


def test_the_lock_and_unfinished_files_are_not_content(storage):
    with storage.lock():
        storage.write("a/weights.partial", b"x")
        assert storage.list() == {}
        assert not storage.exists("")


def test_publishing_keeps_what_was_written_directly(storage):
    storage.write_json("stage/manifest.json", {})
    storage.path("stage/scores").write_bytes(b"1")
    storage.publish("stage")
    assert list(storage.list()) == ["stage/manifest.json", "stage/scores"]


@pytest.mark.parametrize("name", ["../x", "/x", "a//b"])
def test_a_name_stays_inside(storage, name):
    with pytest.raises(ValueError, match="must be relative"):
        storage.write(name, b"x")


def test_a_write_that_does_not_fit_leaves_the_old_file(tmp_path):
    storage = open_storage(tmp_path)
    storage.write("ledger", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(RunError, match="Free some space"):
            storage.write("ledger", bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_local_paths_become_absolute_and_nothing_is_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert open_storage("runs/a b").location == str(tmp_path / "runs/a b")
    assert localize("data/*.csv") == str(tmp_path / "data/*.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("gs://bucket/x", "but got gs://"),
        ("s3://", "must have the form"),
        ("s3://bucket/../x", "must have the form"),
        ("s3://key:hunter2@bucket/x", "must not hold credentials"),
        (f"{__file__}/study", "is a file"),
    ],
)
def test_a_wrong_location_is_refused(location, message):
    with pytest.raises(InputError, match=message) as error:
        open_storage(location)
    assert "hunter2" not in str(error.value)


def test_a_local_study_does_not_import_boto3():
    code = "import sys, orchestrator.storage as s; s.open_storage('x'); sys.exit('boto3' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
