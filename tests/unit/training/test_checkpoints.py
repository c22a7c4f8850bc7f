import json
import shutil
import threading

import pytest
import torch

from tests.bench import finish
from tests.interruptions import checkpoints_every, die_at, watch_steps
from tests.unit.training.test_trainer import untimed, with_memory_for
from trainables.errors import RunError
from trainables.training.checkpoints import RoundProgress, own_progress
from trainables.training.workers import Workers


@pytest.fixture
def start(bench):
    """Two rounds of eight steps, with epochs of three."""

    def start(folder=None, name="banditsum", **params):
        train, validation = bench.data(name)[0].sample(12), bench.data(name)[1].sample(2)
        params = {"batch_size": 4, "steps": 16, "validations": 2, "dropout": 0.2} | params
        return bench.loop(name, train, validation, folder, **params)

    return start


def checkpoints(folder):
    return sorted(path.parent.name for path in folder.glob("checkpoints/*/state.json"))


def assert_resumes(whole, resumed, from_step):
    taken = watch_steps(resumed)
    assert untimed(finish(resumed)) == untimed(finish(whole))
    assert taken == list(range(from_step, 16))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "params",
    [{}, {"name": "bertsum", "encoder": "transformer"}, {"name": "lead_classifier", "pca": 4}],
    ids=str,
)
@pytest.mark.parametrize(
    ("death", "stored"), [(3, ["step-2"]), (15, ["1", "step-12", "step-14"])], ids=["first", "second"]
)
def test_a_run_resumes_exactly_from_within_a_round(start, tmp_path, params, death, stored):
    die_at(death, start(tmp_path, **params))
    assert checkpoints(tmp_path) == stored
    assert_resumes(start(**params), start(tmp_path, **params), from_step=death - 1)
    assert checkpoints(tmp_path) == ["1", "2"]


def test_a_damaged_one_gives_way_to_the_one_before(start, tmp_path):
    die_at(7, start(tmp_path))
    (tmp_path / "checkpoints/step-6/tensors.safetensors").write_bytes(b"cut")
    assert_resumes(start(), start(tmp_path), from_step=4)


def test_a_halved_micro_batch_is_resumed_too(start, tmp_path):
    die_at(3, with_memory_for(2, start(tmp_path, validations=1)))
    whole = with_memory_for(2, start(validations=1))
    assert_resumes(whole, with_memory_for(2, start(tmp_path, validations=1)), from_step=2)


def test_another_number_of_workers_keeps_the_step_and_the_mean_loss():
    stored = [
        RoundProgress(step=2, micro_batch=4, losses=losses, generators={"cpu": "00"})
        for losses in ([1.0, 2.0], [3.0, 6.0])
    ]
    assert own_progress(stored, Workers()) == RoundProgress(step=2, micro_batch=4, losses=[2.0, 4.0])


def test_training_and_validation_go_on_while_a_checkpoint_is_published(start):
    loop, validated, published = start(validations=1), threading.Event(), []
    objective, step, stepped = loop.objective, loop.step, threading.Event()

    def publish():
        waits_for = validated if published else stepped
        published.append(waits_for.wait(timeout=30))

    def last_step_signals(number):
        if number == 15:
            stepped.set()
        return step(number)

    def signalling_objective(outputs):
        validated.set()
        return objective(outputs)

    loop.publish, loop.step, loop.objective = publish, last_step_signals, signalling_objective
    with checkpoints_every(2):
        finish(loop)
    assert published == [True, True, True]  # after step 2, before the validation, and after it


def test_what_is_published_is_enough_to_resume_and_holds_what_was_yielded(start, tmp_path):
    def publish():
        shutil.rmtree(tmp_path / "stored", ignore_errors=True)
        shutil.copytree(loop.folder, tmp_path / "stored")

    loop = start()
    loop.publish = publish
    die_at(5, loop)
    loop = start(shutil.copytree(tmp_path / "stored", tmp_path / "second node"))
    loop.publish, taken = publish, watch_steps(loop)
    for history in loop.rounds():
        state = tmp_path / f"stored/checkpoints/{len(history)}/state.json"
        assert json.loads(state.read_text())["history"] == history
        assert list(tmp_path.glob("stored/rounds/*/model/model.json"))
    assert taken[0] == 4


def test_a_failure_in_the_background_stops_the_run(start):
    def publish():
        raise OSError("No space left")

    loop = start()
    loop.publish, taken = publish, watch_steps(loop)
    with checkpoints_every(2), pytest.raises(OSError, match="No space left"):
        next(loop.rounds())
    assert taken == [0, 1, 2, 3]


def test_a_nan_is_named_by_its_step_and_reaches_neither_weights_nor_checkpoints(start):
    loop = start()
    taken = watch_steps(loop)
    loop.model.decoder[0].weight.register_hook(lambda grad: grad * torch.nan if taken[-1] == 2 else grad)
    with checkpoints_every(2), pytest.raises(RunError, match="gradient is nan at step 2"):
        finish(loop)
    assert all(weight.isfinite().all() for weight in loop.model.parameters())
    assert checkpoints(loop.folder) == ["step-2"]
