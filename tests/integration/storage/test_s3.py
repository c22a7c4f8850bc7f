import glob
import random
import socketserver
import ssl
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from botocore import exceptions

from orchestrator.storage import localize, open_storage, s3_client
from orchestrator.storage.s3_client import Objects
from tests.services import PASSWORD, program, wait_until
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
    s3_client._client().meta.events.register(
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
from orchestrator.storage.s3_client import Objects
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
                patch.setattr(s3_client, "OUTAGE_SECONDS", 0)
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


@contextmanager
def failing_parts(errors):
    """Counts how often each part is sent. `errors` has what a part's first attempts raise, by its number."""
    sent, events = Counter(), s3_client._client().meta.events

    def send(request, **_):
        number = int(request.url.partition("partNumber=")[2][0])
        sent[number] += 1
        if errors.get(number):
            raise errors[number].pop()

    events.register("before-send.s3.UploadPart", send)
    try:
        yield sent
    finally:
        events.unregister("before-send.s3.UploadPart", send)


def refusal(code, status):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return exceptions.ClientError(response, "UploadPart")


def test_a_failed_part_is_sent_again_alone(remote):
    data = random.Random(0).randbytes(17 << 20)
    with failing_parts(
        {2: [exceptions.ConnectionClosedError(endpoint_url=""), refusal("SlowDown", 503)]}
    ) as sent:
        remote.write("large", data)
    assert sent == {1: 1, 2: 3, 3: 1}
    assert remote.read("large") == data


def test_an_upload_that_the_server_lost_starts_again_and_a_refused_one_leaves_no_parts(remote, s3):
    with failing_parts({2: [refusal("NoSuchUpload", 404)]}):
        remote.write("large", bytes(9 << 20))
    with failing_parts({2: [refusal("AccessDenied", 403)]}), pytest.raises(InputError, match="AccessDenied"):
        remote.write("large", b"x" * (9 << 20))
    assert remote.read("large") == bytes(9 << 20)
    assert not s3.client().list_multipart_uploads(Bucket="studies").get("Uploads")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Signed by itself, and for another host. The file holds its key too."""
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=other -addext subjectAltName=DNS:other"
    command = [program("openssl"), *request.split(), "-keyout", "-"]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


@pytest.mark.parametrize(
    ("server", "settings", "error", "cause"),
    [
        ("tls", {}, InputError, r"certificate was refused \(self.signed"),
        ("tls", {"AWS_CA_BUNDLE": "{certificate}"}, InputError, "another host|mismatch"),
        ("tls", {"AWS_CA_BUNDLE": "{certificate}.absent"}, InputError, "AWS_CA_BUNDLE names cannot be read"),
        ("tls", {"AWS_CA_BUNDLE": __file__}, InputError, "TLS failed.*AWS_CA_BUNDLE"),
        ("plain", {}, InputError, "TLS failed.*scheme of AWS_ENDPOINT_URL"),
        ("plain", {"https_proxy": "http://{address}", "no_proxy": "other"}, InputError, "proxy refuses"),
        (
            "plain",
            {"AWS_ENDPOINT_URL_S3": "http://{address}", "AWS_ACCESS_KEY_ID": "a\nb"},
            InputError,
            "stray",
        ),
        ("hangs up", {}, RunError, "did not answer"),  # which waiting may mend
    ],
)
def test_only_what_waiting_may_mend_is_an_outage(certificate, monkeypatch, server, settings, error, cause):
    def answer(connection, *_):
        with suppress(OSError):
            if server == "tls":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate)
                context.wrap_socket(connection, server_side=True).close()
            elif connection.recv(1 << 16) and server == "plain":
                connection.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), answer) as listener:
        address = f"127.0.0.1:{listener.server_address[1]}"
        usual = {"AWS_ENDPOINT_URL_S3": "https://{address}", "no_proxy": "127.0.0.1"}
        usual |= {"AWS_ACCESS_KEY_ID": "made-up-key", "AWS_SECRET_ACCESS_KEY": PASSWORD}
        for name, value in (usual | settings).items():
            monkeypatch.setenv(name, value.format(address=address, certificate=certificate))
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            with pytest.raises(error, match=cause) as raised:
                Objects("studies", "a", retry_seconds=0).check_access()
        finally:
            listener.shutdown()
    assert "127.0.0.1" not in str(raised.value)
