"""Word vectors and pretrained models that a study names, on their way from the driver to another node."""

from pathlib import Path

import pytest

from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import open_storage
from orchestrator.study.inputs import copy_files, find_revisions
from search_spaces.spaces import Space, StoredModel
from trainables.errors import InputError
from trainables.model_folder import WEIGHTS, describe_model

FILES = {"glove.txt": b"fox 1 2\n", "bert/config.json": b"{}", "bert/model.safetensors": b"weights"}


def named(place, glove="glove.txt", model="bert"):
    return {"encoder": "bilstm", "glove": f"{place}/{glove}", "word_vectors": f"{place}/{model}"}


def revisions_of(params):
    return find_revisions([Space("subset_ranker", params)])


@pytest.fixture
def places(s3, tmp_path):
    places = {"disk": open_storage(tmp_path / "files"), "s3": open_storage(s3.new_location())}
    for place in places.values():
        for name, data in FILES.items():
            place.write(name, data)
    return {kind: place.location for kind, place in places.items()}


@pytest.mark.parametrize("kind", ["disk", "s3"])
def test_a_worker_gets_them_from_anywhere(storage, places, kind, monkeypatch, tmp_path):
    params = named(places[kind])
    revisions = revisions_of(params)
    worker = WorkerContext(storage=storage, revisions=revisions, copies=copy_files(storage, revisions))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second node"))
    local = worker.with_local_files(params)
    assert Path(local["glove"]).read_bytes() == FILES["glove.txt"]
    assert Path(local["word_vectors"], "model.safetensors").read_bytes() == b"weights"
    assert worker.hub_commits == {}


def test_a_worker_gets_a_model_to_fine_tune_with_its_assets(storage, monkeypatch, tmp_path):
    files, origin = {WEIGHTS: b"weights", "assets/vocabulary/stems": b"fox"}, open_storage(tmp_path / "model")
    for name, data in files.items():
        origin.write(name, data)
    describe_model(origin.path(""), "banditsum", 3, 100, "english", params={})
    stored = StoredModel.read(origin.path(""))
    copies = copy_files(storage, find_revisions([Space("banditsum", {}, stored)]))
    origin.delete("")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second node"))
    fetched = WorkerContext(storage=open_storage(storage.location)).fetch(copies[str(stored.folder)])
    assert {name: (fetched / name).read_bytes() for name in files} == files


def test_their_revision_is_their_content_wherever_it_lies(places):
    on_disk, on_s3 = (list(revisions_of(named(place)).values()) for place in places.values())
    assert on_disk == on_s3
    open_storage(places["s3"]).write("glove.txt", b"fox 1 3\n")
    assert list(revisions_of(named(places["s3"])).values()) != on_disk


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"glove": "absent.txt"}, "matches none"),
        ({"glove": "bert"}, "is a folder, not a file"),
        ({"model": ""}, r"no config\.json"),
    ],
)
def test_a_wrong_address_is_named(places, wrong, message):
    with pytest.raises(InputError, match=message):
        revisions_of(named(places["s3"], **wrong))


def test_a_hub_revision_gives_its_commit(tmp_path):
    revisions = {"someone/bert": "someone/bert@abc", "/a@b/glove.txt": "0123"}
    worker = WorkerContext(storage=open_storage(tmp_path), revisions=revisions)
    assert worker.hub_commits == {"someone/bert": "abc"}
