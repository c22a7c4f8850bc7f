"""The training loop, with its batches, schedule, checkpoints and validation."""
