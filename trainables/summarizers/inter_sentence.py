"""Attention between the sentences of a document."""

import functools
import math

import torch
from torch import Tensor, nn

WINDOW = 256  # sentences that attend to each other, so that the cost of a long document is linear


class InterSentence(nn.Module):
    """Transformer layers over a document's sentence vectors, a window at a time."""

    def __init__(self, width: int, layers: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        layer = functools.partial(nn.TransformerEncoderLayer, batch_first=True, norm_first=True)
        heads = math.gcd(width, heads)
        self.layers = nn.ModuleList(layer(width, heads, feedforward, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        if mask.shape[1] <= WINDOW:
            return self._attend(vectors, ~mask)
        padding = ~mask
        padding[:, ::WINDOW] = False  # a window past a document's end still needs something to attend to
        windows = map(self._attend, vectors.split(WINDOW, dim=1), padding.split(WINDOW, dim=1))
        return torch.cat(list(windows), dim=1)

    def _attend(self, vectors: Tensor, padding: Tensor) -> Tensor:
        for layer in self.layers:
            vectors = layer(vectors, src_key_padding_mask=padding)
        return self.norm(vectors)
