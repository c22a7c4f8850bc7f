"""The training loop, checkpoints and saved models."""
