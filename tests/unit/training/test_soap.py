import numpy as np
import pytest
import torch

from trainables.training.config import Training
from trainables.training.soap import Soap

LR, BETAS, DECAY = 0.02, (0.9, 0.99), 0.1


class Regression:
    """Least squares on features that are strongly correlated."""

    def __init__(self, kind, seed=0, turned=True):
        generator = torch.Generator().manual_seed(seed)
        rotation = torch.linalg.qr(torch.randn(6, 6, generator=generator)).Q
        self.features = torch.randn(64, 6, generator=generator) * torch.logspace(0, -2, 6) @ rotation
        self.targets = self.features @ torch.randn(6, 4, generator=generator)
        self.weights = torch.zeros(6, 4, requires_grad=True)
        groups = [{"params": [self.weights], "turned": turned}]
        self.optimizer = kind(groups, LR, BETAS, weight_decay=DECAY, fused=True)

    def backward(self):
        self.optimizer.zero_grad()
        (self.features @ self.weights - self.targets).square().mean().backward()
        return self.weights.grad.numpy().copy()

    def train(self, steps):
        for _ in range(steps):
            self.backward()
            self.optimizer.step()
        return self

    @property
    def state(self):
        return {name: tensor.numpy().copy() for name, tensor in self.optimizer.state[self.weights].items()}


@pytest.mark.parametrize("scale", [1.0, 4.0])
def test_a_step_is_adamw_s_along_the_axes(scale):
    problem = Regression(Soap).train(24)
    state, weights = problem.state, problem.weights.detach().numpy().copy()
    turned = state["rows"].T @ problem.backward() @ state["columns"] / scale
    mean = (0.9 * state["exp_avg"] + 0.1 * turned) / (1 - 0.9**25)
    square = (0.99 * state["exp_avg_sq"] + 0.01 * turned**2) / (1 - 0.99**25)
    update = state["rows"] @ (mean / (np.sqrt(square) + 1e-8)) @ state["columns"].T
    problem.optimizer.grad_scale = torch.tensor(scale)
    problem.optimizer.step()
    np.testing.assert_allclose(problem.weights.detach(), (1 - LR * DECAY) * weights - LR * update, atol=1e-5)


def test_the_axes_become_the_singular_vectors_of_a_constant_gradient():
    problem, gradient = Regression(Soap), torch.randn(6, 4, generator=torch.Generator().manual_seed(1))
    for _ in range(400):
        problem.weights.grad = gradient.clone()
        problem.optimizer.step()
    left, _, right = np.linalg.svd(gradient.numpy(), full_matrices=False)
    np.testing.assert_allclose(abs(left.T @ problem.state["rows"][:, :4]), np.eye(4), atol=0.01)
    np.testing.assert_allclose(abs(right @ problem.state["columns"]), np.eye(4), atol=0.01)


def test_what_is_not_turned_gets_plain_adamw():
    own, plain = (Regression(kind, turned=False).train(30) for kind in (Soap, torch.optim.AdamW))
    assert torch.equal(own.weights, plain.weights)


@pytest.mark.parametrize("seed", range(3))
def test_it_fits_correlated_features_sooner_than_adamw(seed):
    def error(kind):
        problem = Regression(kind, seed)
        problem.optimizer.param_groups[0]["weight_decay"] = 0
        problem.train(400)
        return (problem.features @ problem.weights - problem.targets).square().mean()

    assert error(Soap) < 0.1 * error(torch.optim.AdamW)


def test_a_skipped_update_leaves_the_weights_finite():
    problem = Regression(Soap).train(3)
    problem.weights.grad = torch.full((6, 4), torch.nan)
    problem.optimizer.grad_scale, problem.optimizer.found_inf = torch.tensor(torch.nan), torch.tensor(1.0)
    problem.optimizer.step()
    assert problem.weights.isfinite().all()


def test_neither_embeddings_nor_a_pretrained_encoder_are_turned(bench):
    model = bench.model("pretrained_coverage")
    groups = Training(optimizer="soap").build_optimizer(model).param_groups
    turned = {parameter for group in groups if group.get("turned") for parameter in group["params"]}
    tables = [m.weight for m in model.modules() if isinstance(m, torch.nn.Embedding | torch.nn.EmbeddingBag)]
    assert model.project.weight in turned
    assert not turned & {*tables, *model.encoder.body.parameters()}
