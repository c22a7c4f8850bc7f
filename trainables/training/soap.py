"""SOAP (Vyas et al., 2024): AdamW, with each weight matrix turned to the principal axes of its gradients.

Adam scales each weight on its own, so it is slow where features are correlated, as those of a word are. Along
the principal axes they are not. In a small network the turning costs little beside the rest of a step.
"""

from typing import Any

import torch
from torch import Tensor, distributed

_SIDES = ("rows", "columns")
_REFRESH = 20  # steps between updates of the axes
_FIRST_STEPS = 10  # each of which updates them, since they start as the plain ones
_DAMPING = 1e-6  # of a covariance's trace. An axis that no gradient has touched then stays as it is.


class Soap(torch.optim.AdamW):
    """The matrices of a group with `"turned": True` get SOAP, and all other parameters plain AdamW.

    Adam's moments of a matrix are kept along its axes. The step itself is torch's, so that a fused one still
    clips by `grad_scale`, and skips an update on `found_inf`.
    """

    _steps: int | None = None  # Adam's own count, kept on the host so that no step waits for a GPU

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """One update. It leaves the matrices' gradients turned."""
        groups = [group for group in self.param_groups if group.get("turned")]
        matrices = [(p, group) for group in groups for p in group["params"] if p.grad is not None]
        if self._steps is None:
            self._steps = max((int(state["step"]) for state in self.state.values() if state), default=0)
        self._steps += 1
        held = []
        for matrix, group in matrices:
            state = self.state[matrix] or _first_state(matrix)
            # AdamW skips a gradient that is not finite, but in a covariance it would spoil the axes.
            gradient = (matrix.grad / getattr(self, "grad_scale", 1)).nan_to_num_()
            for side, vectors in zip(_SIDES, (gradient, gradient.T), strict=True):
                state[f"{side}_covariance"].addmm_(vectors, vectors.T, beta=group["betas"][1])
            if self._steps <= _FIRST_STEPS or self._steps % _REFRESH == 0:
                _refresh_axes(state)
            torch.mm(state["rows"].T @ matrix.grad, state["columns"], out=matrix.grad)
            held.append((state, matrix.clone()))
            matrix.zero_()  # so that AdamW leaves its bare update there
        super().step()
        for (matrix, group), (state, weights) in zip(matrices, held, strict=True):
            kept = 1 - group["lr"] * group["weight_decay"]
            torch.addmm(weights, state["rows"] @ matrix, state["columns"].T, beta=kept, out=matrix)
            self.state[matrix] = state | self.state[matrix]  # AdamW fills in only a state that is empty


def _first_state(matrix: Tensor) -> dict[str, Any]:
    state = {}
    for side, size in zip(_SIDES, matrix.shape, strict=True):
        state[side] = torch.eye(size, device=matrix.device)  # an axis in each column
        state[f"{side}_covariance"] = matrix.new_zeros(size, size)
    return state


def _refresh_axes(state: dict[str, Any]) -> None:
    """Move the axes towards the covariances' eigenvectors, by one step of orthogonal iteration.

    They are first sorted by their variance, since QR keeps an axis the better the earlier it comes.
    """
    old_rows, old_columns = (state[side] for side in _SIDES)
    for dimension, side in enumerate(_SIDES):
        covariance, axes = state[f"{side}_covariance"], state[side]
        damping = _DAMPING * covariance.trace() + torch.finfo().eps ** 2
        moved = covariance @ axes + damping * axes
        order = (axes * moved).sum(dim=0).argsort(descending=True, stable=True)
        state[side] = torch.linalg.qr(moved[:, order]).Q.contiguous()
        if distributed.is_initialized():  # unlike machines round differently, and their models would drift
            distributed.broadcast(order, 0)
            distributed.broadcast(state[side], 0)
        if "exp_avg_sq" in state:
            state["exp_avg_sq"] = state["exp_avg_sq"].index_select(dimension, order)
    if "exp_avg" in state:
        state["exp_avg"] = state["rows"].T @ old_rows @ state["exp_avg"] @ old_columns.T @ state["columns"]
