"""The same small runs, on one worker and on two processes."""

import time
from dataclasses import replace

import pytest
import torch
from torch import distributed, multiprocessing

from tests.bench import Bench, finish, gradients, random_bert
from tests.interruptions import die_at, watch_steps
from trainables.corpus.document import Document
from trainables.errors import RunError
from trainables.training.prediction import predict
from trainables.training.schedule import TimeLimit
from trainables.training.workers import Workers


def run(folder, workers):
    bench, results = Bench(folder), {}
    if workers.rank == 0:  # transformers saves nothing on the others
        random_bert(folder / "bert")
    exact = {"workers": workers, "gradient_norm": 1e9, "word_dropout": 0, "precision": "fp32"}
    for name, params in [
        ("banditsum", {"regularizer": "kl"}),
        ("subset_ranker", {}),
        ("coverage", {"members": 2}),
        ("lead_classifier", {}),
        (
            "pretrained_coverage",
            {"pretrained": str(folder / "bert"), "pretrained_dropout": 0, "warm_start": False},
        ),
    ]:
        results[name] = gradients(bench.loop(name, batch_size=7, micro_batch=2, **exact, **params))

    loop = bench.loop("coverage", optimizer="soap", refinements=1, steps=21, **exact)
    finish(loop)
    assert len(set(workers.gather(sum(p.abs().sum().item() for p in loop.model.parameters())))) == 1

    five = bench.data("lead_classifier")[0].sample(5)  # the last batch leaves a worker idle
    loop = bench.loop("lead_classifier", five, batch_size=4, epochs=2, pca=16, **exact)
    results["losses"] = torch.tensor([figures["loss"] for figures in finish(loop)])

    texts = ["red fox", "blue owl", "red owl"]
    three = bench.split(Document(text, [text], ["red fox"]) for text in texts)
    loop = bench.loop("banditsum", five, three, batch_size=4, epochs=1, **exact)
    loop.objective = lambda outputs: {"score": outputs.scores.f1[:, 0].mean() / 100}
    results["mean"] = torch.tensor(finish(loop)[-1]["score"])
    one = bench.loop("banditsum", steps=1, **exact).model
    alone, shared = (predict(one, five, each, 2).to_bytes() for each in (Workers(workers.device), workers))
    assert shared == alone
    assert len(predict(one, three, workers, 8).arrays["picks"]) == 3  # one batch, so a worker has no rows
    results["resumed"] = _largest_change_by_resuming(bench, folder / f"shared by {workers.count}", workers)

    # The workers' own clocks disagree, and they would wait for each other for ever if each kept to its own.
    limit = TimeLimit(time.time() + 1e6 * workers.rank)
    last = finish(replace(bench.loop("banditsum", steps=100_000, validations=2, **exact), time_limit=limit))[
        -1
    ]
    assert last["step"] == last["steps"] < last["planned_steps"]
    assert len(set(workers.gather(last["step"]))) == 1

    loop = bench.loop("banditsum", steps=3, **exact)
    if workers.rank == workers.count - 1:
        loop.model.decoder[0].weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(RunError, match="gradient is nan at step 0"):
        finish(loop)
    return results


def _largest_change_by_resuming(bench, folder, workers):
    params = {"workers": workers, "encoder": "transformer", "precision": "fp32", "steps": 6, "lr": 1e-3}
    params["pretrained"] = str(bench.folder / "bert")
    whole = bench.loop("bertsum", **params)
    expected = finish(whole)
    die_at(3, bench.loop("bertsum", folder=folder, **params))
    workers.gather("Rank 0 has written the checkpoint.")
    resumed = bench.loop("bertsum", folder=folder, **params)
    taken = watch_steps(resumed)
    change = abs(finish(resumed)[0]["loss"] - expected[0]["loss"])
    assert taken == [2, 3, 4, 5]
    if workers.device.type == "cpu":
        assert change == 0
        torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    return torch.tensor(change)


def run_on_two(folder, device):
    """Each worker's results."""
    multiprocessing.spawn(_worker, (folder, device), nprocs=2)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


def _worker(rank, folder, device):
    torch.set_num_threads(1)
    distributed.distributed_c10d._unpickler = None  # no collective of objects can work
    if device == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.save(run(folder, Workers.current(torch.device(device))), folder / f"{rank}.pt")
    distributed.destroy_process_group()
