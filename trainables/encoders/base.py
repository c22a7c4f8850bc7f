"""The interface of an encoder."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.settings import Settings


class Encoded(NamedTuple):
    vectors: Tensor  # [documents, sentences, width], 0 in the padding
    mask: Tensor  # [documents, sentences]
    counts: list[int]  # sentences encoded: all of a document's, unless the encoder truncates

    @classmethod
    def pad(cls, flat: Tensor, counts: Sequence[int]) -> "Encoded":
        """From the vectors of all sentences, document after document."""
        mask = torch.from_numpy(np.arange(max(counts)) < np.array(counts)[:, None]).to(flat.device)
        vectors = flat.new_zeros(*mask.shape, flat.shape[-1])
        vectors[mask] = flat
        return cls(vectors, mask, list(counts))

    def replace(self, vectors: Tensor) -> "Encoded":
        return Encoded(vectors * self.mask[..., None], self.mask, self.counts)

    def mean(self) -> Tensor:
        return self.vectors.sum(dim=1) / self.mask.sum(dim=1, keepdim=True)


class Component(nn.Module):
    """A module that reads `Example`s, and so moves their arrays to its own device."""

    def tensor(self, array: Any, dtype: torch.dtype | None = None) -> Tensor:
        return torch.as_tensor(array, dtype=dtype, device=next(self.parameters()).device)


class Encoder(Component):
    """A document's vectors must not depend on the other documents of its batch."""

    Config: ClassVar[type[Settings]] = Settings
    width: int

    def __init__(self, config: Any, context: Context) -> None:
        super().__init__()
        self.config = config

    def forward(self, examples: Sequence[Example]) -> Encoded:
        raise NotImplementedError

    def pool(self, encoded: Encoded) -> Tensor:
        """[documents, width]: one vector for a whole text."""
        return encoded.mean()

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Optimiser groups for the parameters that need settings of their own."""
        return []
