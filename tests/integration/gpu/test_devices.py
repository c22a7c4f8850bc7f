import socket

import numpy as np
import pytest
import torch

from tests.bench import ENCODERS, SUMMARIZERS, examples, finish, gradients, outputs
from tests.interruptions import die_at, watch_steps
from tests.two_workers import run, run_on_two
from trainables.base import Batch
from trainables.encoders.bilstm import BiLstm
from trainables.errors import RunError
from trainables.saved import load_trainable
from trainables.training.workers import Workers


@pytest.mark.parametrize("name", [*SUMMARIZERS, "lead_classifier"])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_step_on_the_device_gives_a_model_that_the_cpu_agrees_with(bench, device, name, encoder):
    params = {"encoder": encoder, "precision": "fp32", "reader": "lstm", "batch_size": 2}
    loop = bench.loop(name, workers=Workers(device), **params)
    assert any(grad.any() for part, grad in gradients(loop).items() if part.startswith("encoder"))

    models = loop.model.eval(), load_trainable(bench.saved(loop.model, name))
    documents = examples(loop.validation, 2)
    for (_, ours), (_, cpus) in zip(*(outputs(model, documents) for model in models), strict=True):
        np.testing.assert_allclose(ours, cpus, atol=1e-3)
    with torch.no_grad():
        losses = [
            model(Batch(documents, [np.random.default_rng(0)] * 2, np.ones((2, 2)))) for model in models
        ]
    torch.testing.assert_close(losses[0].cpu(), losses[1], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("encoder", ["light", "transformer"])
def test_bf16_is_close_to_fp32_and_learns(bench, device, encoder):
    params = {"encoder": encoder, "pooling": "mean", "workers": Workers(device), "steps": 24, "lr": 0.02}
    exact, mixed = (bench.loop("subset_ranker", precision=kind, **params) for kind in ("fp32", "bf16"))
    documents = examples(exact.validation, 4)
    expected, found = (loop.model.eval().encode(documents).vectors for loop in (exact, mixed))
    assert 0 < (found - expected).norm() < 0.03 * expected.norm()
    assert finish(mixed)[-1]["score"] > 90


def test_the_lstm_stays_in_fp32_where_bf16_is_asked_for(bench, device):
    params = {"encoder": "bilstm", "regularizer": "kl", "workers": Workers(device), "steps": 24, "lr": 0.02}
    exact, mixed = (bench.loop("banditsum", precision=kind, **params) for kind in ("fp32", "bf16"))
    torch.testing.assert_close(gradients(mixed), gradients(exact), rtol=1e-4, atol=1e-8)

    lstm, states = BiLstm(3, 4, 2).to(device), torch.randn(2, 5, 3, device=device).bfloat16()
    mask = torch.ones(2, 5, dtype=torch.bool, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        found = lstm(states, mask)
    torch.testing.assert_close(found, lstm(states.float(), mask))
    assert finish(bench.loop("subset_ranker", precision="bf16", **params))[-1]["score"] > 90


def test_a_run_resumes_within_a_round_with_the_same_dropout(bench, device, tmp_path):
    params = {"workers": Workers(device), "steps": 6, "dropout": 0.5, "precision": "fp32"}
    expected = finish(bench.loop("bertsum", **params))
    die_at(3, bench.loop("bertsum", folder=tmp_path, **params))
    resumed = bench.loop("bertsum", folder=tmp_path, **params)
    taken = watch_steps(resumed)
    assert finish(resumed)[0]["loss"] == pytest.approx(expected[0]["loss"], rel=1e-4)
    assert taken == [2, 3, 4, 5]


def test_the_device_skips_an_update_that_is_not_finite(bench, device):
    loop = bench.loop("bertsum", workers=Workers(device), steps=3)
    before = [weight.clone() for weight in loop.model.parameters()]
    loop.model.output.weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(RunError, match="gradient is nan at step 0"):
        finish(loop)
    assert all(map(torch.equal, before, loop.model.parameters()))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_run_resumes_on_the_device(bench, device, tmp_path, encoder):
    params = {
        "encoder": encoder,
        "workers": Workers(device),
        "steps": 4,
        "validations": 2,
        "precision": "fp32",
    }
    expected = finish(bench.loop("bertsum", **params))
    next(bench.loop("bertsum", folder=tmp_path, **params).rounds())
    resumed = finish(bench.loop("bertsum", folder=tmp_path, **params))
    assert resumed[1]["loss"] == pytest.approx(expected[1]["loss"], rel=1e-3)  # CUDA's sums vary in order


def test_two_workers_take_the_same_steps_as_one(device, tmp_path, monkeypatch):
    if device.type == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("NCCL needs two CUDA devices")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    for backend in ("GLOO", "NCCL"):
        monkeypatch.setenv(f"{backend}_SOCKET_IFNAME", loopback)
    expected = run(tmp_path, Workers(device))
    for results in run_on_two(tmp_path, device.type):
        torch.testing.assert_close(results, expected, atol=1e-4, rtol=1e-4)
        assert results["mean"] == 0.5  # of ROUGE-1 scores 1, 0 and 0.5
