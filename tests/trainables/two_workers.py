"""The same small runs, on one worker and on two processes."""

import torch
from torch import distributed, multiprocessing

from tests.trainables.bench import Bench, finish, gradients
from trainables.corpus.document import Document
from trainables.training.workers import Workers


def run(folder, workers):
    bench, results = Bench(folder), {}
    exact = {"workers": workers, "gradient_norm": 1e9, "word_dropout": 0, "precision": "fp32"}
    for name, params in [
        ("banditsum", {"regularizer": "kl"}),
        ("subset_ranker", {}),
        ("lead_classifier", {}),
    ]:
        results[name] = gradients(bench.loop(name, batch_size=7, micro_batch=2, **exact, **params))

    five = bench.data("lead_classifier")[0].sample(5)  # the last batch leaves a worker idle
    loop = bench.loop("lead_classifier", five, batch_size=4, epochs=2, pca=16, **exact)
    results["losses"] = torch.tensor([figures["loss"] for figures in finish(loop)])

    texts = ["red fox", "blue owl", "red owl"]
    three = bench.split(Document(text, [text], ["red fox"]) for text in texts)
    loop = bench.loop("banditsum", five, three, batch_size=4, epochs=1, **exact)
    loop.objective = lambda outputs: {"score": outputs.scores.f1[:, 0].mean() / 100}
    results["mean"] = torch.tensor(finish(loop)[-1]["score"])
    return results


def run_on_two(folder, device):
    """Each worker's results."""
    multiprocessing.spawn(_worker, (folder, device), nprocs=2)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


def _worker(rank, folder, device):
    torch.set_num_threads(1)
    if device == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.save(run(folder, Workers.current(torch.device(device))), folder / f"{rank}.pt")
    distributed.destroy_process_group()
