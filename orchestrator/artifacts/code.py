"""Which code is running, so that a stored stage can say what made it."""

import functools
from pathlib import Path

from trainables.formats import digest, file_digest

ROOT = Path(__file__).parents[2]


@functools.cache
def code_digest() -> str:
    """A digest of leadsum's own source, as installed or as edited in a checkout."""
    packages = ("orchestrator", "search_spaces", "trainables")
    files = sorted(file for package in packages for file in (ROOT / package).rglob("*.py"))
    return digest([file_digest(file) for file in files])
