"""Why a classifier's score in its search is not always the score of the router that uses it."""

import math

from orchestrator.report.blocks import SCORE, Cell, Column, Table
from orchestrator.report.context import ReportContext
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import ROUTED, THESIS_CUTOFF, classifiers


def search_scores(report: ReportContext) -> Table:
    return Table(
        name="search-scores",
        title="Search scores and routed scores",
        caption="Both are on validation. The search scores a classifier by the summaries that it routes at a "
        "cross-fitted cutoff, and the routed score is that of the system that uses the classifier. A test "
        "score differs from both, since it is on other documents, at the one cutoff that was saved.",
        columns=[
            *(Column("System"), Column("Classifier")),
            *(Column(name, SCORE, report.metric_title) for name in ("Search", "Routed")),
            Column("Why they differ"),
        ],
        rows=[_row(report, name) for name in report.outputs.assembled["routers"]],
    )


def _row(report: ReportContext, name: str) -> list[Cell]:
    outputs, routers = report.outputs, report.outputs.assembled["routers"]
    label, reasons = routers[name]["classifier"], []
    search, kept = classifiers(outputs.context)[label]
    if outputs.classifier_stage(label) is Kind.TRAIN:
        kept = outputs.context.kept(Kind.SEARCH, search)[0]
        reasons.append("The search’s winner was trained again, on all the documents and with a new seed.")
    if routers[name] == routers.get(f"{ROUTED}_thesis"):
        reasons.append(f"Its cutoff is fixed at {THESIS_CUTOFF:g}, where the search fitted one.")
    if outputs.study.words and not outputs.objective.words:
        reasons.append(f"Its lead is held to {outputs.study.words} words, and the search’s is not.")
    routed = report.mean(name, "validation")
    is_same = math.isclose(kept.score, routed, abs_tol=1e-6)
    return [report.system(name), label, kept.score, routed, None if is_same else " ".join(reasons)]
