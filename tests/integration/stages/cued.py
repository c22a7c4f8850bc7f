"""A plug-in whose model picks the sentences that start with a letter, which may change with each epoch."""

from dataclasses import dataclass

import torch

from trainables.base import Trainable
from trainables.registry import MODELS
from trainables.summarizers.base import Summarizer, pad


@MODELS.register("cued")
class Cued(Summarizer):
    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        cues: str = "CC"

    def __init__(self, params, context):
        super().__init__(params, context)
        self.register_buffer("epoch", torch.zeros((), dtype=torch.long))

    def begin_epoch(self, epoch, train):
        self.epoch.fill_(epoch)

    def forward(self, batch):
        return self.encode(batch.examples).vectors.mean(dim=(1, 2))

    def affinities(self, examples):
        cue, mask = self.config.cues[self.epoch], self.encode(examples).mask
        rows = [torch.tensor([float(s.startswith(cue)) for s in e.sentences]).numpy() for e in examples]
        return torch.tensor(pad(rows, mask.shape[1])), mask
