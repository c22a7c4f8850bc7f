"""What runs on a worker: corpora, ROUGE, models and the training loop."""
