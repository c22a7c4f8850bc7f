"""Loading a saved model, and summarising with it."""
