"""Every system's scores, and the published ones (thesis, Tables 3.3 and 4.5)."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, stdev

from orchestrator.report import published
from orchestrator.report.blocks import COUNT, GAIN, SCORE, SHARE, Block, Cell, Column, Table
from orchestrator.report.context import ReportContext
from trainables.rouge.scores import Scores

OVERLAP_COLUMN = Column("Lead overlap %", SHARE)


def blocks(report: ReportContext) -> Iterator[Block]:
    for split in reversed(report.outputs.splits):
        yield _scores(report, split)
    if report.is_comparable:
        yield _beside_published(report)


def rouge_columns(report: ReportContext) -> list[Column]:
    """The three types in the objective's measure, and then the objective."""
    objective = report.outputs.objective
    group = "ROUGE recall" if objective.measure == "recall" else "ROUGE F1"
    last = Column("Mean", SCORE, group) if objective.is_default else Column("Objective", SCORE)
    return [*(Column(name, SCORE, group) for name in ("R-1", "R-2", "R-L")), last]


def rouge_cells(scores: Scores) -> list[Cell]:
    by_type = scores.recall if scores.objective.measure == "recall" else scores.f1
    return [*by_type.mean(axis=0).tolist(), float(scores.mean.mean())]


def _scores(report: ReportContext, split: str) -> Table:
    outputs = report.outputs
    table = Table(
        name=f"scores-{split}",
        title=f"Scores on {split}",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Each saved model on the {report.documents(split)}. Gain is {report.metric} less that of "
        f"{report.system('lead').title}. Precision and recall are means over the three ROUGE measures, and "
        "words is a summary’s mean length as ROUGE counts it. Lead overlap is the share of picked sentences "
        "that a lead of the same length holds. An oracle reads the reference, so it is no system to use.",
        columns=[
            *(Column("System"), *rouge_columns(report), Column("Gain", GAIN)),
            *(Column("Precision", SHARE), Column("Recall", SHARE), Column("Words", SHARE), OVERLAP_COLUMN),
        ],
        rows=[_row(report, name, split) for name in outputs.systems],
        strong=report.system(report.results["recommended"]),
        folded=split != report.split,
    )
    if max(outputs.assembled["seeds"].values()) == 1:
        return replace(table, caption=f"{table.caption} Each system has one seed.")
    return table.extended(
        [Column("n", COUNT, "Seeds"), Column("Mean", SCORE, "Seeds"), Column("SD", SCORE, "Seeds")],
        [_seeds(report, name, split) for name in outputs.systems],
        "SD is the sample deviation between seeds.",
    )


def _row(report: ReportContext, name: str, split: str) -> list[Cell]:
    scores = report.outputs.scores(name, split)
    gain = None if name == "lead" else report.mean(name, split) - report.mean("lead", split)
    sizes = [float(scores.precision.mean()), float(scores.recall.mean()), scores.summary()["words"]]
    return [report.system(name), *rouge_cells(scores), gain, *sizes, scores.lead_overlap()]


def _seeds(report: ReportContext, name: str, split: str) -> list[Cell]:
    means = report.outputs.means(name, split).mean(axis=1).tolist()
    return [len(means), fmean(means), stdev(means)] if len(means) > 1 else [1, None, None]


def _beside_published(report: ReportContext) -> Table:
    figures = [("Mean", SCORE), ("Gain", GAIN), ("Lead overlap %", SHARE)]
    theirs = [("R-1", SCORE), ("R-2", SCORE), ("R-L", SCORE), *figures]
    return Table(
        name="published",
        title="Beside the published results",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Ours are on the {report.documents(report.split)}, averaged over seeds; the published "
        "ones are on the full CNN/Daily Mail test split. The data and its tokenisation differ, and so does "
        "the ROUGE implementation (theirs is Perl ROUGE-1.5.5). Compare the gains over Lead-3, not the "
        "levels. Rows are matched by name, so a system’s encoder and training may differ from the paper’s. "
        "Published figures are the thesis’s, but for BertSum’s and MatchSum’s, which are their authors’.",
        columns=[
            Column("System"),
            *(Column(name, form, "Ours") for name, form in figures),
            *(Column(name, form, "Published") for name, form in theirs),
        ],
        rows=[
            [report.system(name), *_ours(report, name), *_theirs(name)]
            for name in report.outputs.systems
            if name in published.SCORES or name in report.outputs.study.systems
        ],
        strong=report.system(report.results["recommended"]),
    )


def _ours(report: ReportContext, name: str) -> list[Cell]:
    mean = float(report.outputs.means(name, report.split).mean())
    overlap = fmean(o.scores.lead_overlap() for o in report.outputs.of(name, report.split))
    return [mean, None if name == "lead" else mean - report.mean("lead", report.split), overlap]


def _theirs(name: str) -> list[Cell]:
    if name not in published.SCORES:
        return [None] * 6
    rouge, overlap = published.SCORES[name][:3], published.SCORES[name][3]
    return [*rouge, fmean(rouge), None if name == "lead" else published_gain(name), overlap]


def published_gain(name: str) -> float:
    return fmean(published.SCORES[name][:3]) - fmean(published.SCORES["lead"][:3])
