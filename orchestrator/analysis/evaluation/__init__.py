"""Scoring a model on a corpus, or any system's output against references."""
