"""Exact ROUGE-1, -2 and -Lsum of sentence subsets, and the oracle."""
