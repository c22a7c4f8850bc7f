"""Copies to a GPU that do not wait for it. An ordinary copy first lets all the queued work finish."""

from typing import Any

import torch
from torch import Tensor


def staged(array: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor on the host: in pinned memory if it is bound for a GPU, which can then read it by itself."""
    tensor = torch.as_tensor(array, dtype=dtype)
    return tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor


def to_device(array: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """torch keeps the pinned memory alive until the copy is done."""
    return staged(array, device, dtype).to(device, non_blocking=device.type == "cuda")
