"""Preparing and fingerprinting corpora."""
