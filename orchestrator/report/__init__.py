"""The report: one offline page, with its tables and figures beside it."""

from pathlib import Path
from typing import Any

from orchestrator.evidence import Evidence


def write_report(evidence: Evidence, results: dict[str, Any], folder: Path) -> None:
    (folder / "report.html").write_text("")
