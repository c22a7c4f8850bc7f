"""Scoring a model on a corpus, or any system's output against references."""

from orchestrator.evaluation.scoring import evaluate

__all__ = ["evaluate"]
