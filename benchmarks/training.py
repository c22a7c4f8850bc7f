"""A step of BanditSum+KL: beside the paper's way of taking it, and beside the model's own passes."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.harness import Bench, Row, cpu_seconds, median, over
from search_spaces.loading import TINY_BERT
from trainables.context import Context
from trainables.corpus.split import Split
from trainables.length import Length
from trainables.rouge.oracle import candidates
from trainables.rouge.scorer import sentence_rewards
from trainables.settings import Params
from trainables.summarizers.banditsum import BanditSum
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.trainer import Trainer

# For each encoder: its parameters, and the steps that are timed.
ENCODERS: dict[str, tuple[Params, int]] = {
    "light": ({}, 40),
    "bilstm": ({}, 3),
    "transformer": ({"pretrained": TINY_BERT}, 2),
}


def measure(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for encoder, target in (("light", 10), ("bilstm", 2)):
        yield _against_the_paper(bench, encoder, target)
    for encoder, share in (("light", 0.15), ("transformer", 0.03)):
        yield _share_of_a_step(bench, encoder, share)


def loop_of(bench: Bench, encoder: str) -> tuple[Trainer, range]:
    """Warmed up: kernels compiled, and the steps' documents in the encoder's cache."""
    params, steps = (
        {"encoder": encoder, "regularizer": "kl", "lr": 1e-4} | ENCODERS[encoder][0],
        ENCODERS[encoder][1],
    )
    train = bench.corpus().split("train").sample(4000)
    torch.manual_seed(0)
    model = BanditSum(params, Context(3, 100, "english", bench.scratch / "cache", train, length=Length(3)))
    config, batches = Training.from_params(params), Batches(train, 16, 0)
    loop = Trainer(
        model=model,
        name="",
        config=config,
        batches=batches,
        validation=train,
        objective=vars,
        folder=bench.scratch,
    )
    _run(loop, range(steps))
    return loop, range(steps)


def _against_the_paper(bench: Bench, encoder: str, target: float) -> Row:
    loop, steps = loop_of(bench, encoder)
    documents = loop.batches.train.take(np.concatenate([loop.batches.indices(step) for step in steps]))
    theirs = _paper_s_way(loop.model, documents)
    ours = functools.partial(_run, loop, steps)
    peer, own = zip(*((cpu_seconds(theirs), cpu_seconds(ours)) for _ in range(bench.repeats)), strict=True)
    detail = (
        f"{len(documents) / median(own):,.0f} documents a second against {len(documents) / median(peer):,.0f}"
    )
    return Row(f"BanditSum+KL with {encoder}, against the paper's way", over(peer, own), target, detail)


def _paper_s_way(model: Any, documents: Split) -> Callable[[], None]:
    """One document an update and 20 samples in a loop. Loading and all rewards are paid for beforehand."""
    examples = [documents[index] for index in range(len(documents))]
    tables = [
        dict(zip(map(tuple, s.tolist()), r.tolist(), strict=True))
        for s, r in (candidates(e, 3) for e in examples)
    ]
    targets = [torch.from_numpy(r / max(r.sum(), 1e-12)) for r in map(sentence_rewards, examples)]
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.0, 0.999), fused=True)

    def run() -> None:
        for example, table, target in zip(examples, tables, targets, strict=True):
            affinity = model.affinities([example])[0][0].clamp(1e-6, 1 - 1e-6)
            baseline = table[tuple(sorted(affinity.topk(min(3, len(affinity))).indices.tolist()))]
            samples = [_sample(affinity) for _ in range(20)]
            loss = -sum(log_p * (table[picks] - baseline) for picks, log_p in samples) / 20
            loss += 0.0095 * torch.nn.functional.kl_div(
                (affinity / affinity.sum()).log(), target, reduction="sum"
            )
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True)
            optimizer.step()

    return run


def _sample(affinity: torch.Tensor) -> tuple[tuple[int, ...], Any]:
    left, picks, log_p = torch.ones_like(affinity), [], torch.zeros(())
    for step in range(min(3, len(affinity))):
        remaining = affinity * left
        q = 0.1 * left / (len(affinity) - step) + 0.9 * remaining / remaining.sum()
        picks.append(int(torch.multinomial(q.detach(), 1)))
        log_p, left = log_p + q[picks[-1]].log(), left.clone()
        left[picks[-1]] = 0
    return tuple(sorted(picks)), log_p


def _share_of_a_step(bench: Bench, encoder: str, target: float) -> Row:
    """Loading, sampling and rewards, over the forward and backward passes. The optimiser is in neither."""
    (loop, steps), ratios = loop_of(bench, encoder), []
    for _ in range(bench.repeats):
        spent = {"load": 0.0, "_sample": 0.0, "_backward": 0.0}
        with ExitStack() as stack:
            for owner, name in zip((loop.batches, loop.model, loop), spent, strict=True):
                stack.enter_context(
                    mock.patch.object(owner, name, _counted(getattr(owner, name), name, spent))
                )
            _run(loop, steps)
        around = spent["load"] + spent["_sample"]
        passes = spent["_backward"] - around
        ratios.append(around / passes)
    detail = f"{1000 * around / len(steps):.1f} ms a step, beside {1000 * passes / len(steps):.1f} ms"
    return Row(
        f"sampling, reward and loading, over the passes of {encoder}", ratios, target, detail, at_most=True
    )


def _counted(function: Callable[..., Any], name: str, spent: dict[str, float]) -> Callable[..., Any]:
    def counted(*arguments: Any) -> Any:
        began = time.process_time()
        result = function(*arguments)
        spent[name] += time.process_time() - began
        return result

    return counted


def _run(loop: Trainer, steps: range) -> None:
    for step in steps:
        loop.step(step)
