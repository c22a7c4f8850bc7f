"""The report: one offline page, with its tables and figures beside it."""

from pathlib import Path
from typing import Any

from orchestrator.evidence import Evidence


def write_report(evidence: Evidence, results: dict[str, Any], folder: Path) -> None:
    """Write `report.html`, `tables/` and `figures/`. The same inputs give the same bytes."""
    from orchestrator.report.material import Material
    from orchestrator.report.page import write_page

    write_page(Material(evidence, results), folder)
