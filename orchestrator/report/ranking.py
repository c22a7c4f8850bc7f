"""How alike the best summaries are, and how well systems rank them (Saravanan et al., 2021)."""

from collections.abc import Iterator

from orchestrator.evaluation.lead_bias import candidate_statistics
from orchestrator.evaluation.ranking import TOP, TOP_KS
from orchestrator.report import published
from orchestrator.report.blocks import COUNT, ROUGE, SHARE, Block, Figure, Subplot, Table, TableColumn
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import INK, plotting
from orchestrator.storage.results import RankingResult
from trainables.errors import counted

_DOCUMENTS = 300
_RANKS_DRAWN = 10


def ranking_section(report: ReportContext) -> Iterator[Block]:
    """The ranking paper's figures. All are by ROUGE, whatever the study's objective."""
    yield from _candidates(report)
    yield from _candidate_quality(report)
    ranked = {
        name: entry["validation"]
        for name in report.outputs.systems
        if (entry := report.results["ranking"].get(name)) and entry["validation"]["documents"]
    }
    if ranked:
        yield _table(report, ranked)
        yield Figure(
            title="The first choice, on train and on validation",
            source="Ranking paper, Figure 3",
            caption="How often the candidate that a system ranks first in the pool is truly the best, the "
            "second best, and so on. A gap between train and validation at rank 1 alone suggests that the "
            "system has memorised its labels.",
            subplots=[_first_choice(report, name, number) for number, name in enumerate(ranked, start=1)],
        )


def _candidates(report: ReportContext) -> Iterator[Block]:
    k = report.outputs.corpus.sentences
    found = candidate_statistics(report.outputs.split("validation"), k, _DOCUMENTS)
    documents, scores = counted(found["documents"], "validation document"), found["score_by_rank"]
    title = "The best candidates, validation"
    with plotting("score-by-rank", title, "Rank", report.rouge_title, report.mark) as plot:
        plot.line(range(1, len(scores) + 1), scores, color=INK)
    caption = (
        f"A candidate is any choice of {counted(k, 'sentence')}. The {documents} sampled have on average "
        f"{found['sentences']:.1f} sentences and {found['candidates']:,.0f} candidates. The flatter the "
        "curve, the less reason there is to train on the best one alone."
    )
    if found["inexact"]:
        caption += f" For {found['inexact']}, only those one swap from the oracle’s are counted."
    yield Figure(
        title="Candidate summaries by rank",
        source="Ranking paper, Figure 1",
        caption=caption,
        subplots=[plot.subplot],
    )
    caption = (
        f"Means over the same {documents}: how far the candidate at a rank scores below the best, and how "
        "many different sentences the candidates down to it use."
    )
    if report.is_comparable:
        caption += " The paper finds 8.4 sentences in the top 10 and 12.6 in the top 20."
    yield Table(
        name="candidates",
        title="Candidate statistics",
        source="Ranking paper, section 2",
        caption=caption,
        columns=[
            TableColumn("Rank", COUNT),
            TableColumn("Below the best", ROUGE),
            TableColumn("Distinct sentences", SHARE),
        ],
        rows=[[int(rank), gap, found["distinct_sentences"][rank]] for rank, gap in found["gap"].items()],
    )


def _candidate_quality(report: ReportContext) -> Iterator[Block]:
    histories = {name: report.outputs.history(name) for name in report.outputs.study.systems}
    if not (curves := {name: h for name, h in histories.items() if "candidate_quality" in h[0]}):
        return
    axes = ("Updates", f"Of the true top {TOP}")
    with plotting("candidate-quality", "Candidates within reach, validation", *axes, report.mark) as plot:
        for name, history in curves.items():
            x, y = ([metrics[key] for metrics in history] for key in ("step", "candidate_quality"))
            plot.curve(report.system(name), x, y, marker="o")
        plot.whole_numbers()
    yield Figure(
        title="Candidate quality during training",
        source="Ranking paper, Figure 2",
        caption=f"How many of a document’s {TOP} best summaries can be made from the model’s top "
        f"{report.outputs.corpus.sentences + 2} sentences, on a sample of validation. Those sentences are "
        "all that MatchSum gets to choose from.",
        subplots=[plot.subplot],
    )


def _table(report: ReportContext, ranked: dict[str, RankingResult]) -> Table:
    settings = report.outputs.study.analyses.ranking
    assert settings is not None
    documents = counted(next(iter(ranked.values()))["documents"], "validation document")
    table = Table(
        name="ranking",
        title="The true best summaries among a system’s top 20",
        source="Ranking paper, Table 1",
        caption=f"On {documents}, each system ranks the same pool of up to {settings.pool} candidates: the "
        f"true top {TOP}, and others drawn evenly from the remaining ranks. The pool is built from the "
        "reference, so this is a diagnostic and no way to summarise.",
        columns=[
            TableColumn("System"),
            *(TableColumn(str(k), ".2f", "Found, of the true top") for k in TOP_KS),
            *(TableColumn(str(k), SHARE, "% with at least one of the top") for k in TOP_KS),
        ],
        rows=[
            [
                report.system(name),
                *(entry["found"][str(k)] for k in TOP_KS),
                *(entry["at_least_one"][str(k)] for k in TOP_KS),
            ]
            for name, entry in ranked.items()
        ],
    )
    if not report.is_comparable:
        return table
    return table.extended(
        [TableColumn("Found of 20", ".2f", "Published")],
        [[published.TOP_20_FOUND.get(name)] for name in ranked],
        "The paper’s pool and data differ, so compare only the order of the systems.",
    )


def _first_choice(report: ReportContext, name: str, number: int) -> Subplot:
    system, axes = report.system(name), ("True rank of the first choice", "Documents, %")
    with plotting(f"first-choice-{number}", system.title, *axes, report.mark, 1.5) as plot:
        for split, style in (("train", {"ls": "--", "mfc": "white"}), ("validation", {})):
            if shares := report.results["ranking"][name][split].get("first_choice"):
                x, y = range(1, _RANKS_DRAWN + 1), shares[:_RANKS_DRAWN]
                plot.line(x, y, split.capitalize(), color=system.colour, marker="o", **style)
        plot.axes.set_ylim(bottom=0)
        plot.whole_numbers()
    return plot.subplot
