"""Which code made a run."""

import functools
import importlib.metadata
import subprocess
from contextlib import suppress

from orchestrator.artifacts.code import ROOT, code_digest


@functools.cache
def code_version() -> dict[str, str]:
    """The release, a digest of the source that trains, and the commit where it runs from a checkout."""
    tags = {"code.digest": code_digest()}
    with suppress(importlib.metadata.PackageNotFoundError):
        tags["code.version"] = importlib.metadata.version("leadsum")
    if (ROOT / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            commit = subprocess.check_output(
                ["git", "rev-parse", "HEAD"], cwd=ROOT, stderr=subprocess.DEVNULL
            )
            tags["mlflow.source.git.commit"] = commit.decode().strip()
    return tags
