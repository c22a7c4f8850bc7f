"""JOINED: Every system's scores, and the published ones (thesis, Tables 3.3 and 4.5).

Differences between systems, with their intervals and p-values.

Scores on parts of a split: by a field of the corpus, and where an imported system has summaries.

How long the summaries are, and what each length of the lead would score.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, stdev

import numpy as np

from orchestrator.evaluation.statistics import LEVEL, RESAMPLES
from orchestrator.report import published
from orchestrator.report.blocks import (
    COUNT,
    GAIN,
    P_VALUE,
    SCORE,
    SHARE,
    Block,
    Cell,
    Figure,
    Table,
    TableColumn,
    Text,
    shortened,
    withheld,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import FAINT, INK, plotting
from orchestrator.stages.baselines import LEAD_K
from orchestrator.storage.results import ComparisonResult
from trainables.corpus.preparation import lead_k_curve
from trainables.errors import counted
from trainables.length import MOST_PICKS
from trainables.rouge.scores import Scores

OVERLAP_COLUMN = TableColumn("Lead overlap %", SHARE)


def scores_section(report: ReportContext) -> Iterator[Block]:
    for split in reversed(report.outputs.splits):
        yield _scores(report, split)
    if report.is_comparable:
        yield _beside_published(report)


def rouge_columns(report: ReportContext) -> list[TableColumn]:
    """The three types in the objective's measure, and then the objective."""
    objective = report.outputs.objective
    group = "ROUGE recall" if objective.measure == "recall" else "ROUGE F1"
    last = TableColumn("Mean", SCORE, group) if objective.is_default else TableColumn("Objective", SCORE)
    return [*(TableColumn(name, SCORE, group) for name in ("R-1", "R-2", "R-L")), last]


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
            *(TableColumn("System"), *rouge_columns(report), TableColumn("Gain", GAIN)),
            *(
                TableColumn("Precision", SHARE),
                TableColumn("Recall", SHARE),
                TableColumn("Words", SHARE),
                OVERLAP_COLUMN,
            ),
        ],
        rows=[_row(report, name, split) for name in outputs.systems],
        strong=report.system(report.results["recommended"]),
        folded=split != report.split,
    )
    if max(outputs.assembled["seeds"].values()) == 1:
        return replace(table, caption=f"{table.caption} Each system has one seed.")
    return table.extended(
        [
            TableColumn("n", COUNT, "Seeds"),
            TableColumn("Mean", SCORE, "Seeds"),
            TableColumn("SD", SCORE, "Seeds"),
        ],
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
            TableColumn("System"),
            *(TableColumn(name, form, "Ours") for name, form in figures),
            *(TableColumn(name, form, "Published") for name, form in theirs),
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


def comparisons_section(report: ReportContext) -> Iterator[Block]:
    yield _gains(report)
    for split in reversed(report.outputs.splits):
        yield _table(report, split)


def _gains(report: ReportContext) -> Figure:
    split = report.split
    entries = [e for name in report.outputs.systems if (e := report.comparison(name, report.baseline))]
    entries.sort(key=lambda entry: -entry["difference"])
    title = f"Gain over {report.system(report.baseline).title}, {split}"
    with plotting("gains", title, f"Difference in {report.metric}", "", report.mark) as plot:
        plot.axes.axvline(0, color=FAINT, linewidth=1)
        for row, entry in enumerate(entries):
            colour = report.system(entry["system"]).colour
            if entry["low"] is not None:
                plot.line([entry["low"], entry["high"]], [row, row], color=colour)
            plot.line([entry["difference"]], [row], color=colour, marker="o", markersize=5)
        plot.rows([report.system(entry["system"]).title for entry in entries])
    return Figure(
        title="Gains over the lead",
        caption=f"Each system’s {report.metric} less the best lead’s on the {report.documents(split)}, with "
        "its 95% interval. Two intervals can overlap although the systems differ: the paired comparisons in "
        "the table settle that.",
        panels=[plot.panel],
    )


def _table(report: ReportContext, split: str) -> Table:
    caption = (
        f"Differences in {report.metric} on {split}, averaged over seeds. Intervals and two-sided p-values "
        f"come from {RESAMPLES:,} paired resamples of the documents, so no raw p is below {1 / RESAMPLES:g}. "
        "They include the variation between seeds only where a system has several. Holm’s correction covers "
        f"all the rows, and the verdict is by the corrected p at {LEVEL}."
    )
    if split == "validation":
        caption += " Validation chose the winners, so these differences flatter them."
    entries = report.results["comparisons"][split]
    if report.outputs.lead_k and not report.outputs.lead_k_differs:
        entries = [entry for entry in entries if LEAD_K not in (entry["system"], entry["against"])]
        caption += f" {report.system('lead').title} is also the best Lead-k."
    return Table(
        name=f"comparisons-{split}",
        title=f"Paired comparisons on {split}",
        caption=caption,
        columns=[
            *(TableColumn("System"), TableColumn("Against"), TableColumn("Difference", GAIN)),
            *(TableColumn(end, GAIN, "95% interval") for end in ("Low", "High")),
            *(TableColumn(kind, P_VALUE, "p") for kind in ("Raw", "Holm")),
            *(TableColumn("Documents", COUNT), TableColumn("Seeds"), TableColumn("Verdict")),
        ],
        rows=[_comparisons_row(report, entry) for entry in entries],
        folded=split != report.split,
    )


def _comparisons_row(report: ReportContext, entry: ComparisonResult) -> list[Cell]:
    verdict = "unclear"
    if entry["p_holm"] < LEVEL:
        verdict = "better" if entry["difference"] > 0 else "worse"
    return [
        *(report.system(entry["system"]), report.system(entry["against"])),
        *(entry["difference"], entry["low"], entry["high"], entry["p"], entry["p_holm"], entry["documents"]),
        ", ".join(map(str, entry["seeds"])),
        verdict,
    ]


_VALUES_SHOWN, _VALUES_A_TABLE = 20, 5


def subsets_section(report: ReportContext) -> Iterator[Block]:
    yield from _by_field(report)
    for number, name in enumerate(report.outputs.study.imports, start=1):
        if name in report.outputs.imported:
            yield _imported(report, name, number)
        elif report.split == "test":
            yield Text(f"None of the summaries imported as {name} is of a test document.", warning=True)


def _by_field(report: ReportContext) -> Iterator[Block]:
    split, named = report.outputs.split(report.split), report.outputs.study.analyses.by
    fields, field = [split.document(index).fields for index in range(len(split))], named or "source"
    known = sorted({name for own in fields for name in own})
    if field in known:
        parts = _parts([own.get(field) or "(none)" for own in fields])
        for number, start in enumerate(range(0, len(parts), _VALUES_A_TABLE), start=1):
            yield _breakdown(report, field, parts[start : start + _VALUES_A_TABLE], number)
    elif named:
        others = f"Their fields are: {', '.join(known)}." if known else "They have no further fields."
        yield Text(f"The {report.split} documents have no field “{named}”. {others}", warning=True)


def _parts(values: list[str]) -> list[tuple[str, np.ndarray]]:
    """The commonest values and the rest, each with the mask of its documents."""
    common = sorted(Counter(values).items(), key=lambda item: (-item[1], item[0]))[:_VALUES_SHOWN]
    parts = [(shortened(value, 60), np.array([v == value for v in values])) for value, _ in common]
    rest = ~np.any([mask for _, mask in parts], axis=0)
    return [*parts, ("(all others)", rest)] if rest.any() else parts


def _breakdown(report: ReportContext, field: str, parts: list[tuple[str, np.ndarray]], number: int) -> Table:
    means = {n: report.outputs.means(n, report.split).mean(axis=0) for n in report.main_systems}

    def cells(name: str, mask: np.ndarray) -> list[Cell]:
        mean, lead = (float(means[n][mask].mean()) for n in (name, "lead"))
        return [mean, None if name == "lead" else mean - lead]

    headings = [f"{value} ({mask.sum():,})" for value, mask in parts]
    return Table(
        name=f"breakdown-{number}",
        title=f"Scores by {field}" if number == 1 else f"Scores by {field}, continued",
        caption=f"The {report.documents(report.split)} by their {field}, with each part’s size in "
        f"brackets: {report.metric}, averaged over seeds, and the gain over the lead on the same documents.",
        columns=[
            TableColumn("System"),
            *(
                c
                for group in headings
                for c in (TableColumn("Mean", SCORE, group), TableColumn("Gain", GAIN, group))
            ),
        ],
        rows=[[report.system(n), *(c for _, mask in parts for c in cells(n, mask))] for n in means],
        strong=report.system(report.results["recommended"]),
        folded=number > 1,
        shareable=withheld(f"table breakdown-{number}, of the scores by {field}"),
    )


def _imported(report: ReportContext, name: str, number: int) -> Table:
    imported, title = report.outputs.imported[name], report.system(name).title
    scores = {name: imported.scores}
    scores |= {n: report.outputs.scores(n, "test")[imported.rows] for n in report.main_systems}
    rows: list[list[Cell]] = []
    for system, own in scores.items():
        gain = None if system == "lead" else float((own.mean - scores["lead"].mean).mean())
        rows.append([report.system(system), len(own), *rouge_cells(own), gain, own.summary()["words"]])
    caption = (
        f"The imported summaries of {title} cover {len(imported.rows):,} of the "
        f"{report.documents('test')}. Every row is on the same {counted(len(imported.rows), 'document')}, "
        f"and gain is {report.metric} less the lead’s there."
    )
    if report.is_comparable and name in published.SCORES:
        caption += f" Its published gain, on other data with Perl ROUGE, is {published_gain(name):+.2f}."
    return Table(
        name=f"imported-{number}",
        title=f"{title}, on the documents in common",
        caption=caption,
        columns=[
            *(TableColumn("System"), TableColumn("Documents", COUNT), *rouge_columns(report)),
            *(TableColumn("Gain", GAIN), TableColumn("Words", SHARE)),
        ],
        rows=rows,
        strong=report.system(name),
    )


_FEWEST_DRAWN = 10  # lengths of the lead; beyond that, up to three times the best
_FAVOURED = {
    "f1": "ROUGE F1 favours summaries of about the references’ length, so a gain over a lead that is much "
    "too short or too long says little.",
    "recall": "Recall favours the summaries that fill the word budget best.",
}


def lengths_section(report: ReportContext) -> Iterator[Block]:
    yield _lengths_table(report)
    if report.outputs.lead_k and not report.outputs.study.words:
        yield _lead_curve(report, report.outputs.lead_k)


def _lengths_table(report: ReportContext) -> Table:
    split, lengths = report.split, report.results["lengths"][report.split]
    references, baseline = lengths["references"], report.baseline
    rows: list[list[Cell]] = [["References", references["sentences"], references["words"], None, None, None]]
    for name in report.main_systems:
        own, mean = lengths["systems"][name], report.mean(name, split)
        gain = None if name == baseline else mean - report.mean(baseline, split)
        ratio = own["words"] / references["words"]
        rows.append([report.system(name), own["sentences"], own["words"], ratio, mean, gain])
    return Table(
        name="lengths",
        title="The summaries’ length, beside the references’",
        caption=f"Means over the {report.documents(split)}. Words are counted between spaces, as a word "
        f"budget counts them. {_FAVOURED[report.outputs.objective.measure]}",
        columns=[
            *(TableColumn("System"), TableColumn("Sentences", SHARE), TableColumn("Words", SHARE)),
            *(TableColumn("× the references", SCORE), TableColumn(report.metric_title, SCORE)),
            TableColumn(f"Less {report.system(baseline).title}", GAIN),
        ],
        rows=rows,
        strong=report.system(report.results["recommended"]),
    )


def _lead_curve(report: ReportContext, best: int) -> Figure:
    longest = min(MOST_PICKS, max(_FEWEST_DRAWN, 3 * best))
    curve = lead_k_curve(report.outputs.split("validation"), longest)
    with plotting("lead-k", "Lead-k, validation", "k", report.metric_title, report.mark) as plot:
        plot.line(np.arange(1, len(curve) + 1), curve, "Lead-k", color=INK)
        plot.line([best], [curve[best - 1]], f"k = {best}", color=INK, marker="o", ms=6, ls="")
        trained = report.outputs.best_single
        plot.level(report.system(trained), report.mean(trained, "validation"))
        plot.whole_numbers()
    return Figure(
        title="The lead at every length",
        caption=f"{report.metric_title} of the first k sentences on the {report.documents('validation')}, "
        "beside the best trained model. The best k is the baseline that a model has to beat.",
        panels=[plot.panel],
    )
