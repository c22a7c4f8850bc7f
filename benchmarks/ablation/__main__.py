"""python -m benchmarks.ablation EXPERIMENT --data PATH [--documents N] [--epochs N] [--neighbours N]"""

import argparse
import tempfile
from pathlib import Path

import torch

import leadsum
from benchmarks.ablation import averaging, expected_score, reranking, settings
from benchmarks.ablation.lab import BASELINE, Lab
from trainables.length import WHOLE_DOCUMENT

EXPERIMENTS = {
    "neighbours": settings.neighbours,
    "seeds": averaging.seeds,
    "weights": averaging.weights,
    "reranking": reranking.run,
    "minilm": settings.minilm,
    "expected-score": expected_score.run,
    "wider": settings.wider,
    "closer-fit": settings.closer_fit,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True, help="a corpus")
    parser.add_argument("--documents", type=int, help="train on a sample of this size")
    parser.add_argument("--epochs", type=int, default=BASELINE["epochs"])
    parser.add_argument("--neighbours", type=int, default=0, help="of the baseline")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    params = BASELINE | {"epochs": arguments.epochs, "neighbours": arguments.neighbours}
    with tempfile.TemporaryDirectory(prefix="leadsum-ablation-") as scratch:
        folder = Path(scratch)
        corpus = leadsum.prepare(arguments.data, folder / "corpus", sentences=1, max_sentences=WHOLE_DOCUMENT)
        EXPERIMENTS[arguments.experiment](Lab(corpus, folder / "cache", params, arguments.documents))


if __name__ == "__main__":
    main()
