"""MatchSum's ranking losses, for one document whose candidates are sorted best first."""

from torch import Tensor


def rank_gap_loss(scores: Tensor, margin: float) -> Tensor:
    """A candidate should beat one g ranks below it by g · margin. Each gap's mean hinge, summed."""
    loss = scores.sum() * 0
    for gap in range(1, len(scores)):
        loss = loss + (scores[gap:] - scores[:-gap] + gap * margin).relu().mean()
    return loss


def reference_loss(scores: Tensor, reference_score: Tensor) -> Tensor:
    """No candidate should beat the reference."""
    return (scores - reference_score).relu().mean()
