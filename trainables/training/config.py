"""How a model is optimised."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from trainables.base import Trainable
from trainables.encoders.base import Encoder
from trainables.settings import Count, Positive, Settings, Share, Weight, Whole
from trainables.training.soap import Soap

_WIDEST_TURNED = 512  # of the matrices that SOAP turns, whose cost grows with the cube of this
_TURNED_RATE = 0.5  # their share of `lr`, so that one rate suits both optimisers


@dataclass(frozen=True, kw_only=True)
class Training(Settings):
    """The settings of training, which a study can set or search for any model."""

    epochs: Count = 2
    steps: Count | None = None  # in place of epochs
    pretrain_epochs: Whole = 0  # on shuffled sentences, before the others
    validations: Count | None = None  # and checkpoints, evenly spaced; by default one an epoch
    batch_size: Count = 16  # documents an update, over all workers
    micro_batch: Count | None = None  # documents a worker holds at once; their gradients are accumulated
    optimizer: Literal["adamw", "soap"] = "adamw"
    lr: Positive = 3e-3
    schedule: Literal["one_cycle", "constant", "noam"] = "one_cycle"
    warmup_steps: Count = 10_000
    momentum: Share = 0.9  # Adam's first beta
    weight_decay: Weight = 0.01
    gradient_norm: Positive = 1.0

    def ignored(self) -> dict[str, str]:
        unused = {}
        if self.schedule != "noam":
            unused["warmup_steps"] = "the schedule is not noam"
        if self.steps:
            unused["epochs"] = "steps is set"
        return unused

    def total_steps(self, documents: int) -> int:
        steps_per_epoch = math.ceil(documents / self.batch_size)
        return self.pretrain_epochs * steps_per_epoch + (self.steps or self.epochs * steps_per_epoch)

    def round_ends(self, documents: int) -> list[int]:
        """The steps after which the model is validated."""
        total = self.total_steps(documents)
        rounds = min(total, self.validations or math.ceil(total / math.ceil(documents / self.batch_size)))
        return [total * (r + 1) // rounds for r in range(rounds)]

    def rate_factor(self, step: int, total: int) -> float:
        """The share of `lr` at this step, counted from 0."""
        if self.schedule == "noam":
            return min((step + 1) / self.warmup_steps, math.sqrt(self.warmup_steps / (step + 1)))
        if self.schedule == "one_cycle":
            return min((step + 1) / math.ceil(0.1 * total), (total - step) / (0.9 * total), 1)
        return 1.0

    def build_optimizer(self, model: Trainable) -> torch.optim.Optimizer:
        """Each group has its `peak_lr`, which `rate_factor` scales at every step."""
        groups = [group for m in model.modules() if isinstance(m, Encoder) for group in m.parameter_groups()]
        claimed = {parameter for group in groups for parameter in group["params"]}
        own = [p for p in model.parameters() if p.requires_grad and p not in claimed]
        kind, momentum = torch.optim.AdamW, float(self.momentum)
        if self.optimizer == "soap":
            tables = {m.weight for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)}
            turned = {p for p in own if p.ndim == 2 and max(p.shape) <= _WIDEST_TURNED} - tables
            settings = {"turned": True, "lr": _TURNED_RATE * self.lr, "betas": (momentum, 0.99)}
            groups.append({"params": [p for p in own if p in turned], **settings})
            kind, own = Soap, [p for p in own if p not in turned]
        groups.append({"params": own})
        for group in groups:
            group["peak_lr"] = group.get("lr", self.lr)
        return kind(groups, self.lr, (momentum, 0.999), weight_decay=self.weight_decay, fused=True)
