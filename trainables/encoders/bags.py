"""Sums of a table's rows, such as each sentence's words, with a backward pass as fast as the forward one.

The gradients of `index_select` and `embedding_bag` sort their indices at every step, as does `index_add`.
Here the indices are sorted while a batch is collated, and each direction is one call of `embedding_bag`.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainables.kernels import kernel


class Bags(NamedTuple):
    """Which rows of a table each bag holds, and which bags hold each row: a sparse matrix and its transpose.

    The fields are arrays of NumPy, and then tensors.
    """

    rows: Any  # bag after bag
    bag_starts: Any  # [bags] into `rows`
    bags: Any  # row after row
    row_starts: Any  # [rows of the table] into `bags`

    @classmethod
    def of(cls, rows: np.ndarray, sizes: np.ndarray, table: int) -> "Bags":
        """Index the bags both ways.

        Args:
            rows: int64, bag after bag.
            sizes: [bags] int64, how many of those each bag holds.
            table: The number of rows to choose from.
        """
        return cls(rows, *_transpose(rows, sizes, table))

    def sum(self, table: Tensor) -> Tensor:
        """[bags, width] the sum of each bag's rows of the [rows, width] `table`."""
        return _Sum.apply(table, self)

    def pool(self, values: Tensor) -> Tensor:
        """[rows, width] for each row, the sum of the [bags, width] `values` of the bags that hold it."""
        return _Sum.apply(values, Bags(self.bags, self.row_starts, self.rows, self.bag_starts))


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, bags: Bags) -> Tensor:
        context.bags = bags
        return torch.embedding_bag(table.detach(), bags.rows, bags.bag_starts)[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.embedding_bag(gradient.contiguous(), context.bags.bags, context.bags.row_starts)[0], None


@kernel
def _transpose(rows: np.ndarray, sizes: np.ndarray, table: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The other fields of `Bags`, by a counting sort."""
    bag_starts, bags = np.empty(len(sizes), np.int64), np.empty(len(rows), np.int64)
    row_starts = np.zeros(table, np.int64)
    for row in rows:
        row_starts[row] += 1
    for row in range(1, table):
        row_starts[row] += row_starts[row - 1]
    at = len(rows)
    for bag in range(len(sizes) - 1, -1, -1):  # backwards, so that each row's end moves to its start
        for _ in range(sizes[bag]):
            at -= 1
            row_starts[rows[at]] -= 1
            bags[row_starts[rows[at]]] = bag
        bag_starts[bag] = at
    return bag_starts, bags, row_starts
