"""A step must not wait for the device. CUDA reports its waits; on a CPU, the calls that would wait count."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.bench import ENCODERS
from trainables.encoders.base import staged
from trainables.training.batches import Loader
from trainables.training.workers import Workers

READS = {"item", "tolist", "cpu", "__bool__", "__int__", "__float__", "__index__"}
DATA_DEPENDENT_SHAPES = {"nonzero", "bincount", "masked_select", "unique"}
# BanditSum's rewards are computed on the host, from the summaries that it samples.
MODELS = ["banditsum", "bertsum", "coverage", "lead_classifier", "subset_ranker", "summary_ranker"]
EXPECTED_WAITS = dict.fromkeys(MODELS, 0) | {"banditsum": 1}


class WouldWait(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name = function.__name__
        if name in READS | DATA_DEPENDENT_SHAPES or (name.endswith("etitem__") and has_mask(arguments[1])):
            self.calls.append(name)
        return function(*arguments, **keywords or {})


def has_mask(index):
    parts = index if isinstance(index, tuple) else [index]
    return any(isinstance(part, torch.Tensor) and part.dtype == torch.bool for part in parts)


@contextmanager
def waits(device):
    if device.type == "cpu":
        with WouldWait() as mode:
            yield mode.calls
        return
    found = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield found
        finally:
            torch.cuda.set_sync_debug_mode("default")
    found += [f"{w.filename}:{w.lineno}" for w in caught if "called a synchronizing" in str(w.message)]


@pytest.mark.parametrize("name", EXPECTED_WAITS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_step_waits_only_for_sampled_summaries(bench, device, name, encoder):
    loop = bench.loop(name, encoder=encoder, workers=Workers(device), batch_size=4)
    loop.step(0)
    with waits(device) as found:
        loop.step(1)
    assert len(found) == EXPECTED_WAITS[name], found


def test_a_step_of_a_fine_tuned_encoder_does_not_wait_for_its_shortlist(bench, device):
    loop = bench.loop("pretrained_coverage", workers=Workers(device), batch_size=4, shortlist_words=20)
    loop.loader = Loader(loop.batches, loop.model, loop.workers, prefetch=True)
    loop.step(0)
    with waits(device) as found:
        loop.step(1)
    assert found == []


def test_batches_are_staged_in_pinned_memory_for_a_gpu_only(bench, device):
    loop = bench.loop("banditsum", encoder="transformer", workers=Workers(device))
    (batch,), _ = loop.loader.get(0, loop.micro_batch)
    packed, _ = loop.model.encoder.collated(batch.examples)
    for tensor in [*packed.passes[0], packed.sizes, staged([1.0], device)]:
        assert tensor.is_cpu
        assert tensor.is_pinned() == (device.type == "cuda")
