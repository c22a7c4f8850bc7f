import glob
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.storage import localize, open_storage, requests
from orchestrator.storage.objects import Objects
from tests.services import PASSWORD, wait_until
from trainables.errors import InputError, RunError


@pytest.fixture
def transfers(monkeypatch):
    seen = []

    def spy(operation):
        real = getattr(Objects, operation)

        def recorded(self, name, *arguments):
            seen.append((operation, name))
            return real(self, name, *arguments)

        monkeypatch.setattr(Objects, operation, recorded)

    for operation in ("upload", "download", "delete"):
        spy(operation)
    return seen


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def content(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_changes_travel_between_nodes(remote, transfers, monkeypatch, tmp_path):
    def on(node):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / node))
        transfers.clear()

    on("one")
    files = {"big": bytes(9 << 20), "edited": b"1", "old/gone": b"2"}  # the first goes up in parts
    fill(remote.path("t"), files)
    remote.publish("t")
    on("two")
    assert content(remote.fetch("t")) == files
    transfers.clear()
    fill(remote.path("t"), {"edited": b"3", "manifest.json": b"{}", "state.json": b"{}"})
    remote.path("t/old/gone").unlink()
    remote.publish("t")
    uploads = [("upload", f"t/{name}") for name in ("edited", "state.json", "manifest.json")]
    assert transfers == [*uploads, ("delete", "t/old/gone")]
    expected = content(remote.path("t"))
    on("one")
    assert content(remote.fetch("t")) == expected
    assert sorted(name for _, name in transfers) == ["t/edited", "t/manifest.json", "t/state.json"]
    assert not remote.path("t/old").exists()


def test_large_files_go_up_in_parts(remote, s3, tmp_path):
    data = bytes(range(256)) * (9 << 12)
    (tmp_path / "large").write_bytes(data)
    remote.write("bytes", data)
    remote.write_file("file", tmp_path / "large")
    for name in ("bytes", "file"):
        key = f"{remote.location.removeprefix('s3://studies/')}/{name}"
        assert s3.client().head_object(Bucket="studies", Key=key)["ETag"].endswith('-2"')  # two parts
        assert remote.read(name) == data


@pytest.mark.parametrize("setting", ["when_supported", "when_required"])
def test_the_documented_variable_turns_checksums_off(remote, monkeypatch, setting):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", setting)
    headers = []
    requests._client().meta.events.register(
        "before-send.s3", lambda request, **_: headers.extend(request.headers)
    )
    remote.write("small", b"1")
    remote.write("large", bytes(9 << 20))
    assert any("checksum" in name.lower() for name in headers) == (setting == "when_supported")


def test_a_damaged_copy_is_fetched_again(remote):
    remote.write("weights", b"1234")
    remote.path("weights").write_bytes(b"12")
    assert remote.fetch("weights").read_bytes() == b"1234"


def test_the_processes_of_a_node_share_one_download(remote, monkeypatch, tmp_path):
    for number in range(6):
        remote.write(f"corpus/{number}", bytes(1 << 20))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second node"))
    code = f"""
import os
from orchestrator.storage import open_storage
from orchestrator.storage.objects import Objects
storage, download = open_storage({remote.location!r}), Objects.download
Objects.download = lambda self, name, path: os.write(1, b"x") and download(self, name, path)
print(flush=True), input()
assert [path.stat().st_size for path in storage.fetch("corpus").iterdir()] == [1 << 20] * 6
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    workers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
    assert b"".join(worker.communicate()[0] for worker in workers) == b"x" * 6
    assert [worker.returncode for worker in workers] == [0, 0, 0]


def test_the_tracking_database_stays_on_its_node(remote):
    fill(remote.path(""), {"mlflow.db": b"x", "results.json": b"{}"})
    remote.publish("")
    assert list(remote.list()) == ["results.json"]
    assert (remote.fetch("") / "mlflow.db").exists()


def test_listings_are_paged(remote, s3):
    client, prefix = s3.client(), remote.location.removeprefix("s3://studies/")
    names = [f"{number:04}" for number in range(1005)]
    for name in [*names, "folder marker/"]:
        client.put_object(Bucket="studies", Key=f"{prefix}/{name}", Body=b"")
    assert list(remote.list()) == names


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.csv", ["a.csv"]),
        ("sub/", ["c.csv"]),
        ("*.csv", ["a.csv"]),
        ("**/*.csv", ["a.csv", "c.csv"]),
        ("s?b", ["c.csv"]),
    ],
)
def test_localize_fetches_what_matches_and_no_more(remote, path, expected):
    for name in ("a.csv", "b.txt", "sub/c.csv"):
        remote.write(name, b"x")
    local = localize(f"{remote.location}/{path}")
    assert glob.glob(local, recursive=True)  # noqa: PTH207
    folder = Path(local.removesuffix(path.rstrip("/")))
    assert sorted(Path(name).name for name in content(folder)) == expected


def test_localize_names_a_path_that_matches_nothing(remote):
    with pytest.raises(InputError, match=r"\*\.csv matches none"):
        localize(f"{remote.location}/*.csv")


def test_a_missing_bucket_is_refused(s3):
    with pytest.raises(InputError, match="s3://absent/x does not"):
        open_storage("s3://absent/x")


def test_wrong_or_missing_credentials_are_refused(s3, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(InputError, match="must give access") as error:
        open_storage(s3.new_location())
    assert "hunter2" not in str(error.value)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    with pytest.raises(InputError, match="needs AWS credentials"):
        open_storage(s3.new_location())


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.slow)])
def test_an_outage_is_waited_out_with_the_lock_held(remote, s3, caplog, monkeypatch, seconds):
    with remote.lock(), ThreadPoolExecutor() as pool:
        remote.write("before", b"1")
        with s3.down():
            with monkeypatch.context() as patch:
                patch.setattr(requests, "OUTAGE_SECONDS", 0)
                with pytest.raises(RunError, match="did not answer"):
                    remote.read("before")
            writing = pool.submit(remote.write, "during", b"2")
            wait_until(lambda: "S3 is not answering" in caplog.text)
            with pytest.raises(TimeoutError):
                writing.result(timeout=seconds)
        writing.result()
        assert [remote.read(name) for name in ("before", "during")] == [b"1", b"2"]
        with pytest.raises(InputError, match="in use"), open_storage(remote.location).lock():
            pass
    assert PASSWORD not in caplog.text
