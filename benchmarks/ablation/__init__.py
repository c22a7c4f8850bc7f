"""Experiments on the coverage model, scored on validation. docs/methods/coverage.md has their results."""
