"""The process group, if there is one. Nothing else in training knows how many workers there are."""

from contextlib import AbstractContextManager, nullcontext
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
        for name, parameter in model.named_parameters():
            if ".body.pooler." in name:  # it is never used, and looking into that would wait for the GPU
                parameter.requires_grad_(False)
        return DistributedDataParallel(
            model,
            find_unused_parameters=True,  # PCA freezes the encoder part-way, and a plug-in may branch
            forward_sync_buffers=False,
            gradient_as_bucket_view=True,
        )

    def gather(self, value: T) -> list[T]:
        """Every worker's value, on every worker."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values


def without_exchange(model: nn.Module) -> AbstractContextManager[object]:
    """Gradients add up on this worker alone."""
    return model.no_sync() if isinstance(model, DistributedDataParallel) else nullcontext()
