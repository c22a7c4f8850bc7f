"""A search's ledger of trials, and Optuna on top of it."""
