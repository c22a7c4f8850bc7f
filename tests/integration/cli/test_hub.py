"""Models by their Hub names, through the real client, against a local stand-in for the Hub."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

import pytest

from leadsum.models import load_model
from tests import CHECKOUT
from tests.hub import HubHandler
from tests.lead_model import save_lead
from trainables.errors import InputError

_REQUEST = re.compile(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/(revision|tree|resolve)/([^/?]+)/?([^?]*))?")


def sha1(data):
    return hashlib.sha1(data).hexdigest()


class Hub(HubHandler):
    """Serves `<server.root>/<owner>/<name>/<revision>/`. A revision's commit is the hash of its name."""

    def do_GET(self):
        self.server.requests.append(self.path)
        name, action, revision, file = _REQUEST.match(self.path).groups()
        if not (self.server.root / name).is_dir():
            return self.answer(404, b"", **{"X-Error-Code": "RepoNotFound"})
        for folder in (self.server.root / name).iterdir():
            commit = sha1(folder.name.encode())
            if (revision or "main") in (folder.name, commit):
                break
        else:
            return self.answer(404, b"", **{"X-Error-Code": "RevisionNotFound"})
        files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        if action == "resolve":
            return self.answer(200, files[file], **{"X-Repo-Commit": commit, "ETag": sha1(files[file])})
        listing = {"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in files]}
        if action == "tree":
            listing = [{"type": "file", "path": p, "size": len(d), "oid": sha1(d)} for p, d in files.items()]
        return self.answer(200, json.dumps(listing).encode())


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requests = tmp_path / "hub", []
        save_lead(server.root / "desk/short/main", sentences=2)
        save_lead(server.root / "desk/short/v1", sentences=1)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def summarize(hub, tmp_path):
    """The command in a process of its own, since the client reads its settings as it is imported."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    settings |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
    settings |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1", "PYTHONPATH": str(CHECKOUT)}

    def run(*arguments):
        command = [sys.executable, "-m", "leadsum", "summarize", *arguments]
        text = json.dumps({"text": ["One.", "Two.", "Three."]})
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=settings, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        return done.stdout.split() if done.returncode == 0 else f"{done.returncode} {done.stderr}"

    return run


def test_a_name_with_a_revision_loads_and_then_needs_no_hub(hub, summarize):
    assert summarize("desk/short") == ["One.", "Two."]
    assert summarize("desk/short@v1") == ["One."]
    assert summarize("hf://desk/short", "--revision", sha1(b"v1")) == ["One."]
    hub.shutdown()
    hub.server_close()
    assert summarize("desk/short", "--revision", "v1") == ["One."]
    assert re.match("2 .*'rnus/news': it is not a folder, and .* cannot be asked", summarize("rnus/news"))


def test_what_the_hub_lacks_is_named(hub, summarize):
    (hub.root / "desk/bert/main").mkdir(parents=True)
    (hub.root / "desk/bert/main/config.json").write_text("{}")
    assert re.match("2 .*it is not a folder, and the Hugging Face Hub has no such", summarize("desk/shrot"))
    assert re.match("2 .*has no revision 'v2'", summarize("desk/short@v2"))
    assert re.match("2 .*not a leadsum model", summarize("desk/bert"))
    assert not any("resolve" in request for request in hub.requests)


def test_a_path_is_never_sent_to_the_hub(hub, summarize, tmp_path):
    save_lead(tmp_path / "desk/short", sentences=3)
    assert summarize("desk/short") == ["One.", "Two.", "Three."]
    for name in ("desk/shrot", "./rnus/news", "rnus/news/models/lead"):
        assert re.match("2 .*it is not a folder\\. Name", summarize(name))
    assert hub.requests == []
    with pytest.raises(InputError, match="Only a model on the Hugging Face Hub has a revision"):
        load_model(tmp_path / "desk/short", revision="v1")
