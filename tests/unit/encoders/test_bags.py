import numpy as np
import pytest
import torch

from trainables.encoders.bags import Bags


@pytest.mark.parametrize("seed", range(20))
def test_sums_and_gradients_are_those_of_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    sizes, table = rng.integers(4, size=rng.integers(8)), int(rng.integers(1, 8))
    rows, matrix = rng.integers(table, size=sizes.sum()), np.zeros((len(sizes), table), np.float32)
    np.add.at(matrix, (np.arange(len(sizes)).repeat(sizes), rows), 1)
    bags = Bags(*map(torch.from_numpy, Bags.of(rows, sizes, table)))
    torch.manual_seed(seed)
    for product, dense in ((bags.sum, torch.tensor(matrix)), (bags.pool, torch.tensor(matrix.T))):
        values, gradient = torch.randn(dense.shape[1], 3, requires_grad=True), torch.randn(len(dense), 3)
        found = product(values)
        found.backward(gradient)
        torch.testing.assert_close(found, dense @ values)
        torch.testing.assert_close(values.grad, dense.T @ gradient)
