"""The sections that tabulate scores: by system, by metric, by length, in pairs and on parts of the corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev

import numpy as np

from orchestrator.evaluation.statistics import LEVEL, RESAMPLES
from orchestrator.report import published
from orchestrator.report.blocks import (
    COUNT,
    GAIN,
    P_VALUE,
    ROUGE,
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

_SYSTEM = TableColumn("System")
_VALUES_SHOWN, _VALUES_A_TABLE = 20, 5  # of the field that scores are broken down by
_FEWEST_DRAWN = 10  # lengths of the lead; beyond that, up to three times the best
_LENGTH_FAVOURED = {
    "f1": "ROUGE F1 favours summaries of about the references’ length, so a gain over a lead that is much "
    "too short or too long says little.",
    "recall": "Recall favours the summaries that fill the word budget best.",
    "metric": "A metric may favour longer or shorter summaries, so compare systems of about the same length.",
}


def score_columns(report: ReportContext) -> list[TableColumn]:
    """For `score_cells`: the three types of ROUGE in the objective's measure, and then the objective."""
    objective, metric = report.outputs.objective, report.outputs.objective_metric
    group = "ROUGE recall" if objective.measure == "recall" else "ROUGE F1"
    last = report.score_column(metric or "Objective")
    if objective.is_default and not metric:
        last = report.score_column("Mean", group)
    return [*(TableColumn(name, ROUGE, group) for name in ("R-1", "R-2", "R-L")), last]


def score_cells(scores: Scores) -> list[Cell]:
    """The means of `scores` over their documents."""
    by_type = scores.recall if scores.objective.measure == "recall" else scores.f1
    return [*by_type.mean(axis=0).tolist(), float(scores.mean.mean())]


def scores_section(report: ReportContext) -> Iterator[Block]:
    """Every system's scores, and the published ones (thesis, Tables 3.3 and 4.5)."""
    for split in reversed(report.outputs.splits):
        yield _scores(report, split)
    if report.is_comparable:
        yield _beside_published(report)


def _scores(report: ReportContext, split: str) -> Table:
    outputs, rows, seeds = report.outputs, [], []
    for name in outputs.systems:
        scores, means = outputs.scores(name, split), outputs.means(name, split).mean(axis=1).tolist()
        sizes = [float(scores.precision.mean()), float(scores.recall.mean()), scores.summary()["words"]]
        gain = report.gain(name, "lead", split)
        rows.append([report.system(name), *score_cells(scores), gain, *sizes, scores.lead_overlap()])
        seeds.append([len(means), fmean(means), stdev(means)] if len(means) > 1 else [1, None, None])
    table = Table(
        name=f"scores-{split}",
        title=f"Scores on {split}",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Each saved model on the {report.documents(split)}. Gain is {report.score_name} less that "
        f"of {report.system('lead').title}. Precision and recall are means over the three ROUGE measures, "
        "and words is a summary’s mean length as ROUGE counts it. Lead overlap is the share of picked "
        "sentences that a lead of the same length holds. An oracle reads the reference, so it is no system "
        "to use.",
        columns=[
            *(_SYSTEM, *score_columns(report), report.gain_column("Gain")),
            *(TableColumn(name, SHARE) for name in ("Precision", "Recall", "Words")),
            OVERLAP_COLUMN,
        ],
        rows=rows,
        strong=report.recommended,
        folded=split != report.split,
    )
    if max(outputs.assembled["seeds"].values()) == 1:
        return replace(table, caption=f"{table.caption} Each system has one seed.")
    columns = [TableColumn("n", COUNT, "Seeds"), *(report.score_column(n, "Seeds") for n in ("Mean", "SD"))]
    return table.extended(columns, seeds, "SD is the sample deviation between seeds.")


def _beside_published(report: ReportContext) -> Table:
    outputs, split = report.outputs, report.split

    def row(name: str) -> list[Cell]:
        mean = float(outputs.means(name, split).mean())
        overlap = fmean(seed.scores.lead_overlap() for seed in outputs.of(name, split))
        ours = [mean, None if name == "lead" else mean - report.mean("lead", split), overlap]
        if name not in published.SCORES:
            return [report.system(name), *ours, *[None] * 6]
        rouge, gain = published.SCORES[name][:3], None if name == "lead" else published.gain(name)
        return [report.system(name), *ours, *rouge, fmean(rouge), gain, published.SCORES[name][3]]

    figures = [("Mean", ROUGE), ("Gain", GAIN), ("Lead overlap %", SHARE)]
    theirs = [("R-1", ROUGE), ("R-2", ROUGE), ("R-L", ROUGE), *figures]
    return Table(
        name="published",
        title="Beside the published results",
        source="Thesis, Tables 3.3 and 4.5",
        caption=f"Ours are on the {report.documents(split)}, averaged over seeds; the published "
        "ones are on the full CNN/Daily Mail test split. The data and its tokenisation differ, and so does "
        "the ROUGE implementation (theirs is Perl ROUGE-1.5.5). Compare the gains over Lead-3, not the "
        "levels. Rows are matched by name, so a system’s encoder and training may differ from the paper’s. "
        "Published figures are the thesis’s, but for BertSum’s and MatchSum’s, which are their authors’.",
        columns=[
            _SYSTEM,
            *(TableColumn(name, form, "Ours") for name, form in figures),
            *(TableColumn(name, form, "Published") for name, form in theirs),
        ],
        rows=[row(name) for name in outputs.systems if name in published.SCORES | outputs.study.systems],
        strong=report.recommended,
    )


def metrics_section(report: ReportContext) -> Iterator[Block]:
    """Every system by each plug-in's metric, with its difference from the lead."""
    for metric in report.outputs.metrics:
        for split in reversed(report.outputs.splits):
            yield _metric(report, metric, split)


def _metric(report: ReportContext, metric: str, split: str) -> Table:
    outputs, result, lead = report.outputs, report.results["metrics"][metric], report.system("lead").title
    tests = {entry["system"]: entry for entry in result["comparisons"][split] if entry["against"] == "lead"}
    rows = []
    for name in [*outputs.systems, *(outputs.imported if split == "test" else ())]:
        mean = float(np.nanmean(outputs.metric_values(metric, name, split)[0]))
        interval, test = result["intervals"][split].get(name), tests.get(name)
        gain = [test["difference"], test["low"], test["high"], test["p_holm"]] if test else [None] * 4
        rows.append([report.system(name), mean, interval[1] - mean if interval else None, *gain])
    role = "It is the study’s objective." if metric == outputs.objective_metric else "No choice follows it."
    caption = (
        f"The plug-in’s metric for each saved model on the {report.documents(split)}, with half of its 95% "
        f"interval. Higher is better. {role} The gain is paired by document and averaged over seeds. The "
        f"oracle picks by {report.rouge_name}, so it is no upper bound here."
    )
    if outputs.imported and split == "test":
        caption += " An imported system is scored on the documents that it covers."
    return Table(
        name=f"metric-{metric}-{split}",
        title=f"{metric} on {split}",
        caption=caption,
        columns=[
            *(_SYSTEM, report.score_column(metric, metric=metric), report.score_column("±", metric=metric)),
            *(report.gain_column(name, f"Against {lead}", metric) for name in ("Gain", "Low", "High")),
            TableColumn("Holm’s p", P_VALUE, f"Against {lead}"),
        ],
        rows=rows,
        strong=report.recommended,
        folded=split != report.split,
    )


def lengths_section(report: ReportContext) -> Iterator[Block]:
    """How long the summaries are, and what each length of the lead would score."""
    outputs, split, baseline = report.outputs, report.split, report.baseline
    lengths = report.results["lengths"][split]
    references = lengths["references"]
    rows: list[list[Cell]] = [["References", references["sentences"], references["words"], None, None, None]]
    for name in report.main_systems:
        own, scores = lengths["systems"][name], [report.mean(name, split), report.gain(name, baseline, split)]
        ratio = own["words"] / references["words"]
        rows.append([report.system(name), own["sentences"], own["words"], ratio, *scores])
    favoured = _LENGTH_FAVOURED["metric" if outputs.objective_metric else outputs.objective.measure]
    yield Table(
        name="lengths",
        title="The summaries’ length, beside the references’",
        caption=f"Means over the {report.documents(split)}. Words are counted between spaces, as a word "
        f"budget counts them. {favoured}",
        columns=[
            *(_SYSTEM, TableColumn("Sentences", SHARE), TableColumn("Words", SHARE)),
            *(TableColumn("× the references", ".2f"), report.score_column(report.score_title)),
            report.gain_column(f"Less {report.system(baseline).title}"),
        ],
        rows=rows,
        strong=report.recommended,
    )
    if outputs.lead_k and not outputs.study.words:
        yield _lead_curve(report, outputs.lead_k)


def _lead_curve(report: ReportContext, best: int) -> Figure:
    outputs, longest = report.outputs, min(MOST_PICKS, max(_FEWEST_DRAWN, 3 * best))
    curve = outputs.assembled.get("lead_k_scores") or lead_k_curve(outputs.split("validation"), longest)
    with plotting("lead-k", "Lead-k, validation", "k", report.score_title, report.mark) as plot:
        plot.line(np.arange(1, len(curve) + 1), curve, "Lead-k", color=INK)
        plot.line([best], [curve[best - 1]], f"k = {best}", color=INK, marker="o", ms=6, ls="")
        plot.level(report.system(outputs.best_single), report.mean(outputs.best_single, "validation"))
        plot.whole_numbers()
    return Figure(
        title="The lead at every length",
        caption=f"{report.score_title} of the first k sentences on the {report.documents('validation')}, "
        "beside the best trained model. The best k is the baseline that a model has to beat.",
        subplots=[plot.subplot],
    )


def comparisons_section(report: ReportContext) -> Iterator[Block]:
    """Differences between systems, with their intervals and p-values."""
    yield _gains(report)
    for split in reversed(report.outputs.splits):
        yield _comparisons(report, split)


def _gains(report: ReportContext) -> Figure:
    entries = [e for name in report.outputs.systems if (e := report.comparison(name, report.baseline))]
    entries.sort(key=lambda entry: -entry["difference"])
    title = f"Gain over {report.system(report.baseline).title}, {report.split}"
    with plotting("gains", title, f"Difference in {report.score_name}", "", report.mark) as plot:
        plot.axes.axvline(0, color=FAINT, linewidth=1)
        for row, entry in enumerate(entries):
            colour = report.system(entry["system"]).colour
            if entry["low"] is not None:
                plot.line([entry["low"], entry["high"]], [row, row], color=colour)
            plot.line([entry["difference"]], [row], color=colour, marker="o", markersize=5)
        plot.rows([report.system(entry["system"]).title for entry in entries])
    return Figure(
        title="Gains over the lead",
        caption=f"Each system’s {report.score_name} less the best lead’s on the "
        f"{report.documents(report.split)}, with its 95% interval. Two intervals can overlap although the "
        "systems differ: the paired comparisons in the table settle that.",
        subplots=[plot.subplot],
    )


def _comparisons(report: ReportContext, split: str) -> Table:
    caption = (
        f"Differences in {report.score_name} on {split}, averaged over seeds. Intervals and two-sided "
        f"p-values come from {RESAMPLES:,} paired resamples of the documents, so no raw p is below "
        f"{1 / RESAMPLES:g}. They include the variation between seeds only where a system has several. "
        f"Holm’s correction covers all the rows, and the verdict is by the corrected p at {LEVEL}."
    )
    if split == "validation":
        caption += " Validation chose the winners, so these differences flatter them."
    entries = report.results["comparisons"][split]
    if report.outputs.lead_k and not report.outputs.lead_k_differs:
        entries = [entry for entry in entries if LEAD_K not in (entry["system"], entry["against"])]
        caption += f" {report.system('lead').title} is also the best Lead-k."

    def row(entry: ComparisonResult) -> list[Cell]:
        verdict = "better" if entry["difference"] > 0 else "worse"
        return [
            *(report.system(entry["system"]), report.system(entry["against"])),
            *(entry["difference"], entry["low"], entry["high"], entry["p"], entry["p_holm"]),
            *(entry["documents"], ", ".join(map(str, entry["seeds"]))),
            verdict if entry["p_holm"] < LEVEL else "unclear",
        ]

    return Table(
        name=f"comparisons-{split}",
        title=f"Paired comparisons on {split}",
        caption=caption,
        columns=[
            *(_SYSTEM, TableColumn("Against"), report.gain_column("Difference")),
            *(report.gain_column(end, "95% interval") for end in ("Low", "High")),
            *(TableColumn(kind, P_VALUE, "p") for kind in ("Raw", "Holm")),
            *(TableColumn("Documents", COUNT), TableColumn("Seeds"), TableColumn("Verdict")),
        ],
        rows=[row(entry) for entry in entries],
        folded=split != report.split,
    )


def subsets_section(report: ReportContext) -> Iterator[Block]:
    """Scores on parts of a split: by a field of the corpus, and where an imported system has summaries."""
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
    for number, name in enumerate(report.outputs.study.imports, start=1):
        if name in report.outputs.imported:
            yield _imported(report, name, number)
        elif report.split == "test":
            yield Text(f"None of the summaries imported as {name} is of a test document.", warning=True)


def _parts(values: list[str]) -> list[tuple[str, np.ndarray]]:
    """The commonest values and the rest, each with the mask of its documents."""
    common = sorted(Counter(values).items(), key=lambda item: (-item[1], item[0]))[:_VALUES_SHOWN]
    parts = [(shortened(value, 60), np.array([v == value for v in values])) for value, _ in common]
    rest = ~np.any([mask for _, mask in parts], axis=0)
    return [*parts, ("(all others)", rest)] if rest.any() else parts


def _breakdown(
    report: ReportContext, field: str, parts: Sequence[tuple[str, np.ndarray]], number: int
) -> Table:
    means = {name: report.outputs.means(name, report.split).mean(axis=0) for name in report.main_systems}
    columns, rows = [_SYSTEM], {name: list[Cell]([report.system(name)]) for name in means}
    for value, mask in parts:
        group, lead = f"{value} ({mask.sum():,})", float(means["lead"][mask].mean())
        columns += [report.score_column("Mean", group), report.gain_column("Gain", group)]
        for name, row in rows.items():
            mean = float(means[name][mask].mean())
            row += [mean, None if name == "lead" else mean - lead]
    return Table(
        name=f"breakdown-{number}",
        title=f"Scores by {field}" if number == 1 else f"Scores by {field}, continued",
        caption=f"The {report.documents(report.split)} by their {field}, with each part’s size in brackets: "
        f"{report.score_name}, averaged over seeds, and the gain over the lead on the same documents.",
        columns=columns,
        rows=[*rows.values()],
        strong=report.recommended,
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
        rows.append([report.system(system), len(own), *score_cells(own), gain, own.summary()["words"]])
    caption = (
        f"The imported summaries of {title} cover {len(imported.rows):,} of the "
        f"{report.documents('test')}. Every row is on the same {counted(len(imported.rows), 'document')}, "
        f"and gain is {report.score_name} less the lead’s there."
    )
    if report.is_comparable and name in published.SCORES:
        caption += f" Its published gain, on other data with Perl ROUGE, is {published.gain(name):+.2f}."
    return Table(
        name=f"imported-{number}",
        title=f"{title}, on the documents in common",
        caption=caption,
        columns=[
            *(_SYSTEM, TableColumn("Documents", COUNT), *score_columns(report)),
            *(report.gain_column("Gain"), TableColumn("Words", SHARE)),
        ],
        rows=rows,
        strong=report.system(name),
    )
