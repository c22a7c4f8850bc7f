"""The process group, if there is one. Nothing else in training knows how many workers there are."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    count: int = 1

    @classmethod
    def current(cls, device: torch.device) -> "Workers":
        if distributed.is_available() and distributed.is_initialized():
            return cls(device, distributed.get_rank(), distributed.get_world_size())
        return cls(device)

    def wrap(self, model: nn.Module) -> nn.Module:
        if self.count == 1:
            return model
        # A pretrained encoder's pooler is never used, and PCA freezes the encoder part-way.
        return DistributedDataParallel(model, find_unused_parameters=True, broadcast_buffers=False)

    def gather(self, value: T) -> list[T]:
        """Every worker's value, on every worker."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values
