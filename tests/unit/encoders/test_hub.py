"""Downloads from a Hub of the test's own, on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.hf_api import api

from tests.bench import SMALL, random_bert
from tests.hub import HubHandler
from trainables.context import Context
from trainables.encoders.hub import current_commit
from trainables.encoders.pretrained import load_pretrained, load_tokenizer
from trainables.errors import InputError, MachineError
from trainables.length import Length
from trainables.registry import MODELS

NAME, OLD, NEW = "someone/bert", "a" * 40, "b" * 40


class Handler(HubHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if hub.failing and hub.failing in path:
            return self.answer(503)
        if NAME not in path:
            return self.answer(404, **{"X-Error-Code": "RepoNotFound"})
        commit = OLD if OLD in path else NEW
        files = {file.name: file.read_bytes() for file in hub.commits[commit].iterdir()}
        hashes = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        if "/tree/" in path:
            tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": hashes[n]} for n in files]
            return self.answer(200, json.dumps(tree).encode())
        name = path.rpartition("/")[2]
        return self.answer(200, files[name], **{"X-Repo-Commit": commit, "ETag": hashes[name]})


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits = {c: Path(random_bert(tmp_path / c, seed)) for seed, c in enumerate((OLD, NEW))}
        server.failing, address = None, f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(api, "endpoint", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's own retries
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def embeddings(body):
    return body.get_input_embeddings().weight


def test_the_commit_in_the_context_is_loaded_rather_than_the_latest(bench, hub, tmp_path):
    assert current_commit(NAME) == NEW
    train = bench.data("banditsum")[0]
    context = Context(3, 100, "unicode", tmp_path / "cache", train, revisions={NAME: OLD}, length=Length(3))
    model = MODELS["banditsum"](SMALL | {"encoder": "transformer", "pretrained": NAME}, context)
    old, new = (embeddings(load_pretrained(str(hub.commits[commit]))) for commit in (OLD, NEW))
    assert torch.equal(embeddings(model.encoder.body), old)
    assert not torch.equal(old, new)


@pytest.mark.parametrize("failing", ["/tree/", "model.safetensors", "tokenizer.json"])
def test_a_failed_download_is_the_machines_fault_and_works_the_next_time(hub, failing):
    commit, hub.failing = current_commit(NAME), failing
    with pytest.raises(MachineError, match=r"download of 'someone/bert' failed \(\w*HTTP\w*Error: .*503"):
        load_tokenizer(NAME, commit)
    hub.failing = None
    assert "crucially" in load_tokenizer(NAME, commit)[1].get_vocab()
    hub.failing = "/"
    load_pretrained(NAME, commit)  # from the cache


def test_a_hub_that_is_down_is_not_a_wrong_name(hub):
    hub.failing = "/"
    with pytest.raises(MachineError, match="503"):
        current_commit(NAME)


@pytest.mark.parametrize("name", ["someone/absent", "./not/a/folder"])
@pytest.mark.parametrize("load", [current_commit, load_pretrained])
def test_a_wrong_name_is_the_users_fault(hub, name, load):
    with pytest.raises(InputError, match="neither a model's folder nor on the Hugging Face Hub"):
        load(name)


def test_a_model_without_safetensors_is_refused(hub):
    shutil.move(hub.commits[NEW] / "model.safetensors", hub.commits[NEW] / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        load_pretrained(NAME, NEW)


def test_a_folder_without_its_tokenizer_is_refused(tmp_path):
    random_bert(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="has no vocabulary"):
        load_tokenizer(str(tmp_path))
