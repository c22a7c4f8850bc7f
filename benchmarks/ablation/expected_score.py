"""Training on the decoder's own expected score, beside the usual loss: minimum risk training.

The decoder's best summaries get probabilities by a softmax of their values, and the loss is the ROUGE
that they are then expected to miss.
"""

import numpy as np
import torch
from torch import Tensor

from benchmarks.ablation.candidates import candidates
from benchmarks.ablation.lab import Lab, report, score
from trainables.base import Batch
from trainables.summarizers.coverage.decoder import Decoder, Forecast
from trainables.summarizers.coverage.inputs import GramDocument
from trainables.summarizers.coverage.model import Coverage
from trainables.summarizers.coverage.network import BIGRAM_LEVELS, STEM_LEVELS

_WEIGHT = 0.5  # of a point of ROUGE, against the cross-entropies
_TEMPERATURE = 0.02


def run(lab: Lab) -> None:
    baseline = lab.scores(lab.forecasts(lab.train()))
    report("Expected score", lab.scores(lab.forecasts(lab.train(kind=MinimumRisk))), baseline)


class MinimumRisk(Coverage):
    def forward(self, batch: Batch) -> Tensor:
        collated, (logits,), mask = self._predict(batch.examples, training=True)
        loss = self._loss(logits, self.tensors(collated.targets), mask)
        texts = list(map(GramDocument.of, batch.examples, collated.counts))
        stems = logits.stems.sigmoid().split([len(text.stems.uses) for text in texts])
        bigrams = logits.bigrams.sigmoid().split([len(text.bigrams.uses) for text in texts])
        lengths = (logits.length + self.reader.priors.log_reference_length).clamp(0, 12).exp().tolist()
        documents = zip(texts, stems, bigrams, logits.sentences.sigmoid(), lengths, strict=True)
        return loss - _WEIGHT * torch.stack([_expected_score(*each) for each in documents])


def _expected_score(
    text: GramDocument, stems: Tensor, bigrams: Tensor, affinity: Tensor, length: float
) -> Tensor:
    example = text.example
    stem_chances, bigram_chances, chances = (each.detach().numpy() for each in (stems, bigrams, affinity))
    summaries = candidates(Forecast.of(text, stem_chances, bigram_chances, chances[: len(example)], length))
    picked = np.zeros((len(summaries), len(example)), bool)
    for row, summary in zip(picked, summaries, strict=True):
        row[summary] = True
    words = picked.repeat(np.diff(example.bounds), axis=1)
    worth = Decoder().stem_weight * _matches(words, text.stems.at, stems, STEM_LEVELS)
    worth = worth + _matches(words, text.bigrams.at, bigrams, BIGRAM_LEVELS)
    worth = worth + Decoder().alpha * torch.tensor(picked).float() @ affinity[: len(example)]
    values = worth / torch.tensor(words.sum(axis=1) + length).float()
    return (values / _TEMPERATURE).softmax(0) @ torch.tensor([score(example, each) for each in summaries])


def _matches(words: np.ndarray, gram_at: np.ndarray, chances: Tensor, levels: tuple[int, ...]) -> Tensor:
    """[summaries] expected matches. A use between two levels gets the chance of the higher one."""
    uses = np.stack([np.bincount(gram_at[row], minlength=len(chances)) for row in words])
    used = np.flatnonzero(uses[:, 1:].any(axis=0)) + 1
    by_level = np.diff(np.minimum(uses[:, used, None], [0, *levels]), axis=2)
    return (torch.tensor(by_level).float() * chances[used]).sum(dim=(1, 2))
