"""Choosing an ensemble on validation, saving it, and scoring it by cross-fitting."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.jobs.base import History, Job
from orchestrator.jobs.data import Data
from trainables.corpus.example import Example
from trainables.feature_cache import text_key
from trainables.length import Length
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.coverage.priors import sample_by_words
from trainables.summarizers.ensemble.model import Ensemble, save_ensemble
from trainables.summarizers.ensemble.panel import Panel
from trainables.summarizers.ensemble.selection import cross_fit, select, taken
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.workers import Workers

CHOICE = "choice.json"
CHOICE_WORDS = 1_000_000  # of validation documents, whose opinions are held in memory


class Choice(TypedDict):
    weights: list[int]  # of each candidate
    decoding: dict[str, float]
    predict_seconds: float  # that the members take over the whole validation split


@dataclass(frozen=True, kw_only=True)
class EnsembleJob(Job):
    """Writes `model/`, the validation outputs and, last, `choice.json`."""

    candidates: tuple[ArtifactRef, ...]
    validation: Data

    def work(self, workers: Workers) -> Iterator[History]:
        folders = [self.context.fetch(candidate.location) for candidate in self.candidates]
        models = [load_trainable(folder).to(workers.device) for folder in folders]
        with torch.no_grad():
            outputs, choice = self._choose(models, workers)
        heaviest_first = sorted(taken(choice["weights"]), key=lambda c: -choice["weights"][c])
        save_ensemble(
            [folders[c] for c in heaviest_first],
            [choice["weights"][c] for c in heaviest_first],
            self.context.storage.path(f"{self.location}/model"),
        )
        self.context.publish(f"{self.location}/model")
        self.context.write(f"{self.location}/{VALIDATION_OUTPUTS}", outputs.to_bytes())
        self.context.write(f"{self.location}/{CHOICE}", json.dumps(choice).encode())
        yield from ()

    def _choose(self, models: list[Summarizer], workers: Workers) -> tuple[Outputs, Choice]:
        validation = self.validation.load(self.context)
        panel = Panel(models, list(sample_by_words(validation, CHOICE_WORDS)))
        documents = len(panel.examples)
        weights = select(panel.scores, len(models), np.ones(documents, bool), self._has_time)
        unseen = cross_fit(panel.scores, len(models), documents, self._has_time)
        ensemble = _CrossFitted([models[c] for c in taken(weights)], [weights[c] for c in taken(weights)])
        ensemble.held_out = {
            text_key(example): panel.picks(unseen[place])[place]
            for place, example in enumerate(panel.examples)
        }
        choice = Choice(
            weights=list(weights),
            decoding=ensemble.decoding,
            predict_seconds=panel.seconds(weights) * len(validation) / documents,
        )
        return predict(ensemble, validation, workers), choice

    def _has_time(self) -> bool:
        return self.time_limit is None or time.time() < self.time_limit.deadline


class _CrossFitted(Ensemble):
    """A document that the ensemble was chosen on gets the summary of the one chosen without its fold."""

    held_out: dict[bytes, Pick]

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        others = [example for example in examples if text_key(example) not in self.held_out]
        picks = iter(super().summarize(others, length) if others else ())
        return [self.held_out.get(text_key(example)) or next(picks) for example in examples]
