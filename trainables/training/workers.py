"""The process group, if there is one: wrapping a model for it, and gathering values from its workers."""

import io
import json
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    """This process's place among those that train one model. By default it is alone, on the CPU.

    Attributes:
        device: Where its copy of the model lies.
        rank: Its number, from 0.
        count: The world size.
    """

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    count: int = 1

    @classmethod
    def current(cls, device: torch.device) -> "Workers":
        """Those of torch's default process group, if it has been set up."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(device, distributed.get_rank(), distributed.get_world_size())
        return cls(device)

    def wrap(self, model: nn.Module) -> nn.Module:
        """The module to call in training: with several workers, a `DistributedDataParallel`."""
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
        """Every worker's value, on every worker. It travels as JSON."""
        if self.count == 1:
            return [value]
        return [json.loads(message) for message in self._exchange(json.dumps(value).encode())]

    def gather_arrays(self, arrays: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
        """Every worker's arrays, on every worker."""
        if self.count == 1:
            return [arrays]
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        messages = self._exchange(file.getvalue())
        return [dict(np.load(io.BytesIO(message), allow_pickle=False)) for message in messages]

    def _exchange(self, message: bytes) -> list[bytes]:
        """torch's collectives of objects would unpickle what arrives on a port that asks for no token."""
        sizes = [int(size) for size in self._all_gather(torch.tensor([len(message)]))]
        sent = torch.frombuffer(bytearray(message.ljust(max(sizes))), dtype=torch.uint8)
        return [row[:size].numpy().tobytes() for row, size in zip(self._all_gather(sent), sizes, strict=True)]

    def _all_gather(self, tensor: torch.Tensor) -> torch.Tensor:
        rows = [torch.empty_like(tensor, device=self.device) for _ in range(self.count)]
        distributed.all_gather(rows, tensor.to(self.device))
        return torch.stack(rows).cpu()
