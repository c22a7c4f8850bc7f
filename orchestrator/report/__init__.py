"""The report: one offline page, with its tables and figures beside it."""

from pathlib import Path

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.artifacts.results import Results


def write_report(outputs: StudyOutputs, results: Results, folder: Path) -> None:
    """Write `report.html`, `tables/` and `figures/`, and in `shareable/` the same without corpus text.

    The same inputs give the same bytes.
    """
    from orchestrator.report.context import ReportContext
    from orchestrator.report.page import write_page

    write_page(ReportContext(outputs, results), folder)
