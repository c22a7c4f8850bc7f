"""A trial of the light coverage model, beside the same trial in another checkout.

    python -m benchmarks.trial_speed CHECKOUT CORPUS… [--documents N] [--repeats N]

Each checkout has a process of one thread, and they take turns. A trial is timed by CPU, from building the
model to saving it, with calibration and validation. A node's first trial also counts the vocabulary and the
priors, and fills the caches, which later trials read.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import leadsum
from trainables.context import Context
from trainables.corpus.store import Corpus
from trainables.length import WHOLE_DOCUMENT, Length
from trainables.summarizers.coverage.model import Coverage
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.trainer import Trainer

PARAMS = {"vocabulary": 300, "members": 1, "epochs": 3, "batch_size": 8, "validations": 1, "lr": 1e-2}
VALIDATION_SHARE = 0.2  # as many validation documents, for each one in training
WARM_UP = 16  # documents of an untimed trial, which loads the compiled code


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trial_speed", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the peer, as from `git worktree add`")
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--documents", type=int, default=2000, help="the most to train on")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if not (arguments.checkout / "trainables").is_dir():
        parser.error(f"{arguments.checkout} is not a checkout of leadsum")
    with tempfile.TemporaryDirectory(prefix="leadsum-bench-") as scratch, contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(_start(each)) for each in (Path(__file__).parents[1], arguments.checkout)
        ]
        for source in arguments.corpora:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            corpus = leadsum.prepare(source, folder / "corpus", sentences=1, limit=arguments.documents)
            _compare(source.name, workers, corpus.folder, folder, arguments.documents, arguments.repeats)


def _compare(
    name: str, workers: list[subprocess.Popen[str]], corpus: Path, folder: Path, documents: int, repeats: int
) -> None:
    def trials(cache: str, size: int) -> list[tuple[float, float]]:
        return [_ask(worker, corpus, folder / f"{cache}-{worker.pid}", size) for worker in workers]

    trials("warm-up", WARM_UP)
    runs = [[trials(f"cache-{repeat}", documents) for _ in range(2)] for repeat in range(repeats)]
    for which, pairs in zip(("first", "later"), zip(*runs, strict=True), strict=True):
        ratios = [own[0] / peer[0] for own, peer in pairs]
        (own, own_score), (peer, peer_score) = pairs[0]
        print(
            f"{name}, {which} trial: {statistics.median(ratios):.2f} of the peer's time "
            f"({min(ratios):.2f} to {max(ratios):.2f}; {own:.1f} s against {peer:.1f} s; "
            f"ROUGE {own_score:.2f} against {peer_score:.2f})",
            flush=True,
        )


def _start(checkout: Path) -> subprocess.Popen[str]:
    """A process that runs this file's `serve` on the checkout's source."""
    code = f"import runpy; runpy.run_path({__file__!r})['serve']()"
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code], stdin=pipe, stdout=pipe, text=True, env=environment
    )


def _ask(worker: subprocess.Popen[str], corpus: Path, cache: Path, documents: int) -> tuple[float, float]:
    assert worker.stdin
    assert worker.stdout
    print(corpus, cache, documents, sep="\t", file=worker.stdin, flush=True)
    seconds, score = map(float, worker.stdout.readline().split())
    return seconds, score


def serve() -> None:
    """Run a trial for each line of input, and print its seconds and its score."""
    torch.set_flush_denormal(True)
    for line in sys.stdin:
        corpus, cache, documents = line.split("\t")
        began = time.process_time()
        score = _trial(Corpus(Path(corpus)), Path(cache), int(documents))
        print(time.process_time() - began, score, flush=True)


def _trial(corpus: Corpus, cache: Path, documents: int) -> float:
    train, config = corpus.split("train").sample(documents), Training.from_params(PARAMS)
    torch.manual_seed(0)
    context = Context(1, WHOLE_DOCUMENT, corpus.tokenizer, cache, train, length=Length())
    trainer = Trainer(
        model=Coverage(PARAMS, context),
        name="coverage",
        config=config,
        batches=Batches(train, config.batch_size, 0),
        validation=corpus.split("validation").sample(round(VALIDATION_SHARE * len(train))),
        objective=lambda outputs: {"score": float(outputs.scores.mean.mean())},
        folder=Path(tempfile.mkdtemp(dir=cache)),
    )
    return list(trainer.rounds())[-1][-1]["score"]


if __name__ == "__main__":
    main()
