import numpy as np
import pytest
import torch

from tests.bench import SUMMARIZERS, finish, gradients
from tests.planted import planted_documents
from trainables.errors import RunError
from trainables.saved import load_trainable
from trainables.training.batches import Batches
from trainables.training.config import Training

EXACT = {"gradient_norm": 1e9, "word_dropout": 0, "layer_dropout": 0}  # dropout's draws follow the batch


def stop_after(loop, rounds):
    return next(history for history in loop.rounds() if len(history) == rounds)


def untimed(history):
    return [{name: value for name, value in figures.items() if "seconds" not in name} for figures in history]


def numbers(folder):
    return sorted(int(path.name) for path in folder.iterdir())


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("banditsum", {"regularizer": "kl", "dropout": 0.2}),
        ("banditsum", {"encoder": "bilstm"}),
        ("bertsum", {"encoder": "transformer", "pretrained_lr": 1e-3}),
        ("coverage", {"optimizer": "soap", "refinements": 1}),
        ("matchsum", {}),
        ("summary_ranker", {"encoder": "transformer", "frozen": True}),
        ("subset_ranker", {}),
        ("lead_classifier", {"pca": 4}),
    ],
    ids=str,
)
@pytest.mark.parametrize("stop", [1, 2])  # within the first epoch, and within the second
def test_a_resumed_run_equals_an_uninterrupted_one(bench, tmp_path, name, params, stop):
    train, validation = bench.data(name)[0].sample(6), bench.data(name)[1].sample(2)

    def start(folder=None):
        return bench.loop(name, train, validation, folder, batch_size=2, epochs=2, validations=3, **params)

    whole = start()
    expected = finish(whole)
    stop_after(start(tmp_path), stop)
    resumed = start(tmp_path)
    assert untimed(finish(resumed)) == untimed(expected)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("file", ["tensors.safetensors", "state.json"])
def test_a_truncated_checkpoint_gives_way_to_the_previous(bench, tmp_path, file):
    params = {"folder": tmp_path, "steps": 3, "validations": 3}
    expected = finish(bench.loop("banditsum", **params))
    path = tmp_path / "checkpoints/3" / file
    path.write_bytes(path.read_bytes()[:-9])
    histories = list(bench.loop("banditsum", **params).rounds())
    assert [len(history) for history in histories] == [2, 3]
    assert untimed(histories[-1]) == untimed(expected)


@pytest.mark.parametrize(("keep_first", "kept"), [(False, [2]), (True, [1, 2])])
def test_two_checkpoints_and_the_best_model_are_kept(bench, keep_first, kept):
    loop, scores = bench.loop("banditsum", steps=5, validations=5), iter([0.3, 0.5, 0.2, 0.5, 0.4])
    loop.objective, loop.keep_first = lambda outputs: {"score": next(scores)}, keep_first
    weights = [loop.model.decoder[0].weight.clone() for _ in loop.rounds()]
    assert numbers(loop.folder / "checkpoints") == [4, 5]
    assert numbers(loop.folder / "rounds") == kept
    assert torch.equal(load_trainable(loop.folder / "rounds/2/model").decoder[0].weight, weights[1])


@pytest.mark.parametrize("name", [*SUMMARIZERS, "lead_classifier"])
def test_micro_batches_give_the_same_step(bench, name):
    whole, parts = (gradients(bench.loop(name, micro_batch=size, **EXACT)) for size in (None, 3))
    torch.testing.assert_close(parts, whole)


def with_memory_for(documents, loop):
    def run_out(model, arguments, loss):
        if len(loss) > documents:
            loss.sum().backward()  # what a failed pass leaves behind must not count
            raise torch.OutOfMemoryError

    loop.model.register_forward_hook(run_out)
    return loop


def test_out_of_memory_halves_the_micro_batch(bench):
    loop = with_memory_for(3, bench.loop("banditsum", **EXACT))
    torch.testing.assert_close(gradients(loop), gradients(bench.loop("banditsum", **EXACT)))
    assert loop.micro_batch == 2


def test_out_of_memory_on_one_document_fails_with_advice(bench):
    with pytest.raises(RunError, match=r"micro_batch 1\. Lower window"):
        finish(with_memory_for(0, bench.loop("banditsum")))


@pytest.mark.parametrize("optimizer", ["adamw", "soap"])
def test_a_nan_stops_the_run_before_it_is_saved(bench, optimizer):
    loop = bench.loop("banditsum", optimizer=optimizer)
    loop.model.decoder[0].weight.data[0, 0] = torch.nan
    with pytest.raises(RunError, match="gradient is nan"):
        finish(loop)
    assert not list(loop.folder.iterdir())


def test_an_epoch_has_each_document_once_in_batches_of_similar_length(bench):
    train = bench.split(planted_documents(98, 0, 0, sentences=(2, 25)))
    epochs = [[Batches(train, 4, 0).indices(25 * epoch + step) for step in range(25)] for epoch in (0, 1)]
    for batches in epochs:
        assert sorted(np.concatenate(batches)) == list(range(98))
        padded = sum(len(batch) * train.sentence_counts[batch].max() for batch in batches)
        assert padded < 1.1 * train.sentence_counts.sum()  # unsorted, it is about 1.5
    assert np.concatenate(epochs[0]).tolist() != np.concatenate(epochs[1]).tolist()


@pytest.mark.parametrize(
    ("params", "ends"),
    [
        ({"epochs": 2}, [7, 14]),
        ({"epochs": 1, "pretrain_epochs": 1}, [7, 14]),
        ({"steps": 9, "validations": 3}, [3, 6, 9]),
        ({"steps": 2, "validations": 5}, [1, 2]),
    ],
)
def test_rounds(params, ends):
    assert Training(batch_size=16, **params).round_ends(100) == ends


@pytest.mark.parametrize("limit", [0.01, 1e6])
def test_gradients_are_clipped_as_torch_clips_them(bench, limit):
    own, plain = (bench.loop("coverage", word_dropout=0, gradient_norm=limit) for _ in range(2))
    own.step(0)
    plain.model(plain.batches.load(0, plain.batches.indices(0))).mean().backward()
    torch.nn.utils.clip_grad_norm_(plain.model.parameters(), limit)
    for trained, expected in zip(own.model.parameters(), plain.model.parameters(), strict=True):
        momentum = own.optimizer.state[trained]["exp_avg"]  # a tenth of the first gradient that Adam saw
        torch.testing.assert_close(10 * momentum, expected.grad, rtol=1e-3, atol=1e-8)
