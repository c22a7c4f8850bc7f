"""A study on S3 whose machine dies between two validations."""

import pytest

from orchestrator.storage import open_storage
from tests.integration.stages.conftest import (
    corpus,  # noqa: F401
    run,  # noqa: F401
)
from tests.interruptions import checkpoints_every
from trainables.training.trainer import Trainer


def test_another_machine_goes_on_from_within_the_round(run, corpus, s3, tmp_path, monkeypatch):  # noqa: F811
    vectors, out = open_storage(s3.new_location()), s3.new_location()
    vectors.write("glove.txt", b"the 0.1 0.2 0.3\nof 0.3 0.2 0.1\n")
    params = {"encoder": "bilstm", "units": 4, "glove": f"{vectors.location}/glove.txt", "steps": 6}
    study = {"name": "lost", "systems": {"s": {"model": "bertsum", "params": params | {"feedforward": 8}}}}
    unbroken, step, taken = run(study, corpus), Trainer.step, []

    def dying_once(trainer, number):
        trainer._writer.wait()
        taken.append(number)
        if taken == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(trainer, number)

    monkeypatch.setattr(Trainer, "step", dying_once)
    with checkpoints_every(2), pytest.raises(KeyboardInterrupt):
        run(study, corpus, out)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second node"))
    assert run(study, corpus, out)["systems"]["s"]["test"] == unbroken["systems"]["s"]["test"]
    assert taken == [0, 1, 2, 3, 2, 3, 4, 5]
