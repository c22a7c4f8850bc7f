"""A study on two nodes that share only S3 and an MLflow server, each node of which is killed in turn."""

import json
import secrets
import sys

import pytest

from tests import services
from tests.integration.cluster.network import ADDRESSES, DASHBOARD, start_node, two_machines
from tests.integration.faults.resumption import Snapshot, check_finished, tracked
from trainables.corpus.sample import sample_documents

pytestmark = pytest.mark.slow


@pytest.fixture
def site(study, monkeypatch):
    with (
        two_machines() as namespaces,
        services.s3_server(ADDRESSES["head"]) as s3,
        services.postgres_server() as database,
        services.mlflow_server(database.url, environment=s3.environment) as mlflow,
    ):
        study.use_s3(s3, monkeypatch)
        study.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        study.env["MLFLOW_TRACKING_URI"] = mlflow.url
        for split in ("train", "validation", "test"):
            documents = (d for d in sample_documents(0, 60, 60, 60) if d.split == split)
            lines = (json.dumps({"id": d.id, "text": d.sentences, "summary": d.reference}) for d in documents)
            s3.client().put_object(
                Bucket="studies", Key=f"data/{split}.jsonl", Body="\n".join(lines).encode()
            )
        yield namespaces, mlflow.url
        study.close()


def submit(study, *arguments):
    command = [sys.executable, "-m", "leadsum", "run", study.file, "--data", "s3://studies/data", *arguments]
    options = ["--address", DASHBOARD, "--runtime-env", "cluster/runtime-env.yaml"]
    return study.launch("ray", "job", "submit", *options, "--", *command)


def test_a_study_spans_two_nodes_and_outlives_each(study, site):
    namespaces, tracking_uri = site
    study.describe(resources={"workers": 2, "spread": True})
    head = start_node(study, namespaces, "head", "h1")
    worker = start_node(study, namespaces, "worker", "w1")
    study.hold("search/base", 3, trial=1)
    first = submit(study, "--out", study.out)
    assert {event["node"] for event in study.held(first, workers=2)} == {"h1", "w1"}
    listing = study.launch(
        "ray", "list", "tasks", "--address", DASHBOARD, "--filter=name=prepare", "--format=json"
    )
    assert len({task["node_id"] for task in json.loads(listing.finish().stdout)}) == 2

    worker.kill_all()
    study.hold("search/late", 3)
    worker = start_node(study, namespaces, "worker", "w2")
    assert {event["node"] for event in study.held(first, workers=2)} == {"h1", "w2"}
    assert study.numbers("search/base", 1)[:5] == [0, 1, 2, 3, 2]
    assert f"The node {ADDRESSES['worker']} is gone" in first.stdout

    head.kill_all()
    worker.kill_all()
    study.release()
    assert study.state == "interrupted"
    snapshot = Snapshot(study)
    start_node(study, namespaces, "head", "h2")
    start_node(study, namespaces, "worker", "w3")
    second = submit(study, "--out", study.out).finish()
    assert study.numbers("search/late", 0) == [0, 1, 2, 3, 2, 3, 4, 5]
    snapshot.check()
    check_finished(study, tracking_uri)
    assert study.storage.exists("mlartifacts")
    assert tracking_uri in study.leadsum("ui", study.out).finish().stdout

    told = [first.stdout, first.stderr, second.stdout, second.stderr, repr(tracked(study, tracking_uri)[1])]
    files = [name for name in study.storage.list() if name.endswith(".json")]
    told += [study.storage.read(name).decode(errors="replace") for name in files]  # Tune's may be pickles
    for secret in (services.PASSWORD, study.env["RAY_AUTH_TOKEN"]):
        assert secret not in "".join(told)

    unshared = submit(study, "--out", study.folder / "h2" / "out").finish(1)
    assert "Mount it on every node" in unshared.stdout
