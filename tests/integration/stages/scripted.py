"""A plug-in whose validation scores follow a script, on `tests.planted.planted_documents`."""

from dataclasses import dataclass

import torch

from trainables.base import Trainable
from trainables.registry import MODELS
from trainables.summarizers.base import Summarizer, pad

SCRIPTS = {"A": [0.3, 0.5, 0.2], "B": [0.3, 0.35, 0.4], "C": [0.9, "crash"], "D": [0.9, "nan"]}


@MODELS.register("scripted")
class Scripted(Summarizer):
    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        script: str = "A"

    def __init__(self, params, context):
        super().__init__(params, context)
        self.register_buffer("epoch", torch.zeros((), dtype=torch.long))

    def begin_epoch(self, epoch, train):
        self.epoch.fill_(epoch)

    def forward(self, batch):
        line = SCRIPTS[self.config.script][self.epoch]
        if line == "crash":
            raise ZeroDivisionError("as the script says")
        return self.encode(batch.examples).vectors.mean(dim=(1, 2)) * (torch.nan if line == "nan" else 1)

    def affinities(self, examples):
        """Right on the script's share of twenty documents, and wrong on the others."""
        share, mask = SCRIPTS[self.config.script][self.epoch], self.encode(examples).mask
        rows = []
        for example in examples:
            sign = 1.0 if int(example.document().id.split("-")[1]) < round(20 * share) else -1.0
            rows.append(sign * torch.tensor([s.startswith("Crucially") for s in example.sentences]).numpy())
        return torch.tensor(pad(rows, mask.shape[1])), mask
