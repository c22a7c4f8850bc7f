"""Experiments that only change the model's settings."""

import time

from benchmarks.ablation.lab import Lab, report
from trainables.settings import Params

MINILM: Params = {
    "encoder": "transformer",
    "pretrained": "sentence-transformers/all-MiniLM-L6-v2",
    "frozen": True,
    "pooling": "mean",
}


def neighbours(lab: Lab) -> None:
    _compare(lab, "Neighbours", {"neighbours": 32})


def minilm(lab: Lab) -> None:
    _compare(lab, "Frozen MiniLM", MINILM)


def wider(lab: Lab) -> None:
    _compare(lab, "Twice as wide", {"word_width": 64, "lr": 6e-3})


def closer_fit(lab: Lab) -> None:
    changes = {"optimizer": "soap", "momentum": 0.95, "refinements": 1, "batch_size": 4}
    _compare(lab, "SOAP, a refinement and small batches", changes)


def _compare(lab: Lab, name: str, changes: Params) -> None:
    scores = []
    for model in (lab.train(changes), lab.train()):
        began = time.process_time()
        forecasts = lab.forecasts(model)
        print(f"Forecast in {1000 * (time.process_time() - began) / len(forecasts):.1f} ms a document.")
        scores.append(lab.scores(forecasts))
    report(name, *scores)
