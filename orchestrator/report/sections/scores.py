"""Every system's scores, and the published ones (thesis, Tables 3.3 and 4.5)."""

from collections.abc import Iterator
from statistics import fmean, stdev

from orchestrator.report import published
from orchestrator.report.blocks import COUNT, GAIN, SCORE, SHARE, Block, Cell, Column, Table
from orchestrator.report.context import ReportContext
from trainables.rouge.scores import Scores

ROUGE_COLUMNS = [Column(name, SCORE, "ROUGE F1") for name in ("R-1", "R-2", "R-L", "Mean")]
OVERLAP_COLUMN = Column("Lead overlap %", SHARE)


def blocks(report: ReportContext) -> Iterator[Block]:
    for split in reversed(report.outputs.splits):
        yield _scores(report, split)
    if report.is_comparable:
        yield _beside_published(report)


def rouge_cells(scores: Scores) -> list[Cell]:
    return [*scores.f1.mean(axis=0).tolist(), float(scores.mean.mean())]


def _scores(report: ReportContext, split: str) -> Table:
    outputs = report.outputs
    has_seeds = max(outputs.assembled["seeds"].values()) > 1
    columns = [Column("System"), *ROUGE_COLUMNS, Column("Gain", GAIN), Column("Precision", SHARE)]
    columns += [Column("Recall", SHARE), Column("Words", SHARE), OVERLAP_COLUMN]
    seeds = [Column("n", COUNT, "Seeds"), Column("Mean", SCORE, "Seeds"), Column("SD", SCORE, "Seeds")]
    return Table(
        name=f"scores-{split}",
        title=f"Scores on {split}",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Each saved model on the {report.documents(split)}. Gain is mean ROUGE less the lead’s. "
        "Precision and recall are means over the three ROUGE measures, and words is a summary’s mean length. "
        "Lead overlap is the share of picked sentences that are in the lead. An oracle reads the reference, "
        "so it is no system to use. "
        + ("SD is the sample deviation between seeds." if has_seeds else "Each system has one seed."),
        columns=columns + seeds * has_seeds,
        rows=[_row(report, n, split) + _seeds(report, n, split) * has_seeds for n in outputs.systems],
        strong=report.system(report.results["recommended"]),
        folded=split != report.split,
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
        "levels. Rows are matched by name, so a system’s encoder and training may differ from the paper’s."
        + " BertSum’s and MatchSum’s figures are their authors’."
        * ("bertsum" in report.outputs.systems),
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
