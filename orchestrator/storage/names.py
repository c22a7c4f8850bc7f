"""The rules for names inside a storage."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

LOCK = ".leadsum.lock"
PARTIAL = ".partial"
TRACKING_DATABASE = "mlflow.db"
TRACKING_ARTIFACTS = "mlartifacts"
SHAREABLE = "shareable"  # the report without text of the corpus


def is_valid(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/"))


def checked(name: str) -> str:
    """`name` without a trailing slash. It must not lead out of the storage."""
    trimmed = name.removesuffix("/")
    if name and not is_valid(trimmed):
        raise ValueError(f"A stored name must be relative, without '.' or '..' parts, but got {name!r}.")
    return trimmed


def is_content(name: str) -> bool:
    """False for the lock and for whatever is still being written."""
    return not any(part == LOCK or part.endswith((PARTIAL, ".tmp")) for part in name.split("/"))


def is_mirrored(name: str) -> bool:
    """False for MLflow's files too: MLflow writes them in place, on one side only."""
    return is_content(name) and not name.startswith((TRACKING_DATABASE, f"{TRACKING_ARTIFACTS}/"))


def matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob matches a file or a folder above it. Both come split at "/"."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return matches(parts, pattern[1:]) or matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])
