"""The section on the learning curve of a cross-validated study: would more references help?"""

from collections.abc import Iterator

from orchestrator.report.blocks import COUNT, Block, Figure, Table, TableColumn, Text
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import plotting


def learning_curve_section(report: ReportContext) -> Iterator[Block]:
    """The out-of-fold score against the number of training references, as a sentence, a plot and a table."""
    if not (found := report.results.get("cross_validation")):
        return
    yield Text(found["advice"])
    if len(curve := found["curve"]) < 2:
        return
    system, title = report.system(found["system"]), "Learning curve"
    x, y = [point["documents"] for point in curve], [point["score"] for point in curve]
    with plotting("learning-curve", title, "Training references", report.score_title, report.mark) as plot:
        plot.curve(system, x, y, marker="o", ms=5)
        errors = [(point["high"] - point["low"]) / 2 for point in curve[:-1]]
        plot.axes.errorbar(x[:-1], y[:-1], errors, fmt="none", color=system.colour, lw=1, capsize=3)
        plot.level(report.system(report.baseline), report.mean(report.baseline, "validation"))
        plot.axes.set_xlim(0, 1.1 * x[-1])
        plot.axes.margins(y=0.1)
        plot.whole_numbers()
    yield Figure(
        title="Would more references help?",
        caption=f"Each point scores the same {report.documents('validation')}, by {found['folds']} models "
        "that were each trained without the fold that they summarise. A bar is the paired 95% interval of "
        "the difference from the last point: where it reaches that point’s height, the two are within "
        "chance. It covers the choice of the scored documents, and not the luck of training.",
        subplots=[plot.subplot],
    )
    yield Table(
        name="learning-curve",
        title=title,
        caption=f"The out-of-fold {report.score_name} of {system.title}, and the last row’s gain over it.",
        columns=[
            *(TableColumn("Training references", COUNT), report.score_column("Score")),
            *(report.gain_column(name, "The last row’s gain") for name in ("Mean", "Low", "High")),
        ],
        rows=[[p["documents"], p["score"], p["gain"], p["low"], p["high"]] for p in curve],
        folded=True,
    )
