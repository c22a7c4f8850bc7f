"""Sentences in, vectors out."""
