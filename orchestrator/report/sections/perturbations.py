"""Each order of sentences trained on, against each order scored on (thesis, Tables 3.1 and 3.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from orchestrator.report import published
from orchestrator.report.blocks import SCORE, Block, Cell, Column, System, Table
from orchestrator.report.context import ReportContext
from trainables.corpus.perturbations import PERTURBATIONS

_COLUMNS = [
    Column("System"),
    Column("Trained on"),
    *(Column(order, SCORE, "Scored on") for order in PERTURBATIONS),
    Column("Mean", SCORE),
    Column("SD", SCORE),
]


def blocks(report: ReportContext) -> Iterator[Block]:
    if not (matrix := report.results["perturbations"]):
        return
    orders = {name: system.perturbation for name, system in report.outputs.study.systems.items()}
    yield Table(
        name="perturbations",
        title="Scores with the sentences reordered",
        source="Thesis, Tables 3.1 and 3.2",
        caption=f"{report.metric_title} on the {report.documents('validation')}. In random the sentences are "
        "shuffled, and in reverse they run backwards; insert_lead puts another article’s sentence first, and "
        "insert_lead3 puts it among the first three. SD is the deviation across the five orders (ddof 0): "
        "the lower it is, the less a system leans on position.",
        columns=_COLUMNS,
        rows=[
            [_system(report, name), orders.get(name), *_with_spread([row[o] for o in PERTURBATIONS])]
            for name, row in matrix.items()
        ],
    )
    if report.is_comparable:
        yield _published()


def _system(report: ReportContext, name: str) -> System:
    """The perturbed corpora hold the lead at the corpus's K, which an automatic length sets apart from 3."""
    system = report.system(name)
    return replace(system, title=f"Lead-{report.outputs.corpus.sentences}") if name == "lead" else system


def _published() -> Table:
    return Table(
        name="perturbations-published",
        title="The published matrix",
        source="Thesis, Tables 3.1 and 3.2",
        caption="The thesis’s figures, on the full CNN/Daily Mail validation split. The data and the ROUGE "
        "implementation differ from ours, so compare the pattern and not the levels.",
        columns=_COLUMNS,
        rows=[
            [*(("Lead-3", None) if order == "lead" else ("BanditSum", order)), *_with_spread(scores)]
            for order, scores in published.PERTURBATIONS.items()
        ],
    )


def _with_spread(scores: Sequence[float]) -> list[Cell]:
    return [*scores, fmean(scores), pstdev(scores)]
