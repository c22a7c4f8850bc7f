"""The sections on LeadClassifySum, which routes each document to the lead or to a specialist.

Routing shows the threshold, the specialists and the routers (thesis, Figures 4.1 and 4.2, Tables 4.3 to 4.5).
Classifiers shows how well each tells where the lead is right (Tables 4.1 and 4.2).
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from orchestrator.report import published
from orchestrator.report.blocks import (
    COUNT,
    ROUGE,
    SETTING,
    SHARE,
    Block,
    Cell,
    Figure,
    Subplot,
    Table,
    TableColumn,
    Text,
)
from orchestrator.report.checks import one_class_warnings
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import FAINT, INK, plotting
from orchestrator.report.scores import OVERLAP_COLUMN, score_cells, score_columns
from orchestrator.stages.routing import (
    ROUTED,
    THESIS_CUTOFF,
    classification,
    classifiers,
    labels_of,
    sweep_result,
)
from trainables.classifiers.routing import side
from trainables.errors import counted

_BINS = 10  # of the calibration curve
_SETTINGS = {
    "architecture": TableColumn("Architecture"), "target": TableColumn("Target"),
    "threshold": TableColumn("T", SETTING), "removal": TableColumn("Removal", SETTING),
}  # fmt: skip
_ACCURACY = [TableColumn("Accuracy", SHARE), TableColumn("Majority", SHARE)]
_HELD_OUT = [*_ACCURACY, TableColumn("Lead right %", SHARE), TableColumn("Documents", COUNT)]


def routing_section(report: ReportContext) -> Iterator[Block]:
    """The routers, the threshold sweeps, and the scores on each side of the threshold."""
    if not report.outputs.study.assembly:
        return
    proportion = report.outputs.split(report.split).proportion
    threshold = sweep_result(report.outputs.context)["threshold"]
    text = (
        f"A document’s proportion score is the lead’s {report.rouge_name} over the oracle’s. The "
        f"validation sweep puts the late threshold at {threshold:g}: the early side is at or above it, and "
        "the late side below."
    )
    if undefined := int(np.isnan(proportion).sum()):
        documents = counted(undefined, f"{report.split} document")
        text += f" The oracle scores 0 on {documents}, which neither side counts."
    if report.outputs.study.length.is_auto:
        text += f" The proportion score is taken at {counted(report.outputs.corpus.sentences, 'sentence')}"
        text += "." if report.outputs.study.words else ", which is also the length of a routed lead."
    yield Text(text)
    yield _routers(report)
    for rival in (f"{ROUTED}_thesis", f"{ROUTED}_proportion"):
        if comparison := report.comparison(f"{ROUTED}_gain", rival):
            title, gain = report.system(rival).title.lower(), report.difference(comparison)
            yield Text(f"On {report.split}, the gain router differs from the {title} by {gain}.")
    yield _search_scores(report)
    yield _sweeps(report)
    for name in ("late", "early"):
        if (mask := side(proportion, threshold, name)).any():
            yield _side(report, name, mask)


def _routers(report: ReportContext) -> Table:
    outputs, base = report.outputs, report.base
    rows: list[list[Cell]] = []
    for name in ["lead", base, "late", *outputs.assembled["routers"], "oracle_classifier"]:
        routes = outputs.of(name, report.split)[0].arrays.get("to_lead")
        params = {} if routes is None else report.results["systems"][name]["params"]
        settings = [params.get(key) for key in ("classifier", "target", "threshold", "cutoff")]
        share = None if routes is None else 100 * float(routes.mean())
        means = [report.mean(name, split) for split in outputs.splits]
        rows.append([report.system(name), *settings, share, *means, report.gain(name, base, report.split)])
    return Table(
        name="routers",
        title="The routers against the base",
        source="Thesis, Table 4.5",
        caption="A router gives a document the lead when its classifier’s probability reaches the cutoff, "
        "and the late specialist’s summary otherwise. The proportion target is a proportion score of at "
        "least T; the gain target is that the lead beats the specialist. LeadClassifySum is the best router "
        "on validation, and the thesis’s has T 0.75 and cutoff 0.5. The oracle classifier knows each "
        f"document’s side. The share and the difference are on {report.split}. On validation a fitted "
        "cutoff is cross-fitted.",
        columns=[
            *(TableColumn(name) for name in ("System", "Classifier", "Target")),
            *(TableColumn("T", SETTING), TableColumn("Cutoff", SETTING), TableColumn("To the lead %", SHARE)),
            *(report.score_column(split.capitalize(), report.score_title) for split in outputs.splits),
            report.gain_column("Less the base"),
        ],
        rows=rows,
    )


def _search_scores(report: ReportContext) -> Table:
    """Why a classifier's score in its search is not always the score of the router that uses it."""
    return Table(
        name="search-scores",
        title="Search scores and routed scores",
        caption="Both are on validation. The search scores a classifier by the summaries that it routes at a "
        "cross-fitted cutoff, and the routed score is that of the system that uses the classifier. A test "
        "score differs from both, since it is on other documents, at the one cutoff that was saved.",
        columns=[
            *(TableColumn("System"), TableColumn("Classifier")),
            *(report.score_column(name, report.score_title) for name in ("Search", "Routed")),
            TableColumn("Why they differ"),
        ],
        rows=[_search_row(report, name) for name in report.outputs.assembled["routers"]],
    )


def _search_row(report: ReportContext, name: str) -> list[Cell]:
    outputs, routers = report.outputs, report.outputs.assembled["routers"]
    label, reasons = routers[name]["classifier"], []
    kept = classifiers(outputs.context)[label]
    if kept.stage.startswith("train/"):
        kept = outputs.context.kept(f"search/{kept.system}")[0]
        reasons.append("The search’s winner was trained again, on all the documents and with a new seed.")
    if routers[name] == routers.get(f"{ROUTED}_thesis"):
        reasons.append(f"Its cutoff is fixed at {THESIS_CUTOFF:g}, where the search fitted one.")
    if outputs.study.words and not outputs.objective.words:
        reasons.append(f"Its lead is held to {outputs.study.words} words, and the search’s is not.")
    routed = report.mean(name, "validation")
    is_same = math.isclose(kept.score, routed, abs_tol=1e-6)
    return [report.system(name), label, kept.score, routed, None if is_same else " ".join(reasons)]


def _sweeps(report: ReportContext) -> Figure:
    swept = sweep_result(report.outputs.context)
    subplots = [_sweep(report, "validation", swept["system"], swept["thresholds"], swept["scores"])]
    caption = (
        f"{report.score_title} when the documents with a proportion score of at least T get the lead, and "
        f"the rest a model’s summary. The sweep on the {report.documents('validation')} chose the late "
        "threshold."
    )
    if report.split == "test" and not report.outputs.objective_metric:  # which has not scored `test.lead`
        test, late = report.outputs.split("test"), report.outputs.scores("late", "test").mean
        thresholds = [step / 100 for step in range(101)]
        scores = [float(np.where(test.proportion >= t, test.lead.mean, late).mean()) for t in thresholds]
        subplots.append(_sweep(report, "test", "late", thresholds, scores))
        caption += f" The one on the {report.documents('test')} is an analysis only, and chose nothing."
    source = "Thesis, Figures 4.1 and 4.2" if len(subplots) > 1 else "Thesis, Figure 4.1"
    return Figure(title="Threshold sweeps", source=source, caption=caption, subplots=subplots)


def _sweep(report: ReportContext, split: str, name: str, x: Sequence[float], y: Sequence[float]) -> Subplot:
    title = "Test: analysis only" if split == "test" else "Validation: chooses the late threshold"
    chosen = sweep_result(report.outputs.context)["threshold"]
    with plotting(f"sweep-{split}", title, "Threshold T", report.score_title, report.mark) as plot:
        plot.line(x, y, "Routed by the true score", color=INK)
        plot.line([chosen], [np.interp(chosen, x, y)], f"T = {chosen:g}", color=INK, marker="o", ms=6, ls="")
        for alone in (name, "lead"):
            plot.level(report.system(alone), report.mean(alone, split))
    return plot.subplot


def _side(report: ReportContext, name: str, mask: np.ndarray) -> Table:
    threshold = sweep_result(report.outputs.context)["threshold"]
    systems = [n for n in ("lead", report.base, "early", "late", "oracle") if n in report.outputs.systems]
    scores = {n: report.outputs.scores(n, report.split)[mask] for n in systems}
    table = Table(
        name=f"side-{name}",
        title=f"Scores on the {name} side",
        source=f"Thesis, Table {4.3 if name == 'late' else 4.4}",
        caption=f"The saved models on the {counted(int(mask.sum()), f'{report.split} document')} with a "
        f"proportion score {'below' if name == 'late' else 'of at least'} {threshold:g}.",
        columns=[TableColumn("System"), *score_columns(report), OVERLAP_COLUMN],
        rows=[[report.system(n), *score_cells(own), own.lead_overlap()] for n, own in scores.items()],
    )
    if not report.is_comparable:
        return table
    theirs = {report.base if n == "base" else n: fmean(s) for n, s in published.SIDES[name].items()}
    return table.extended(
        [TableColumn("Published mean", ROUGE)],
        [[theirs.get(n)] for n in scores],
        "The published means are on other data with Perl ROUGE, at T 0.75, with BanditSum+BERT as the base.",
    )


def classifiers_section(report: ReportContext) -> Iterator[Block]:
    """Each kept classifier's accuracy and calibration, against its own target, which is by ROUGE."""
    if not report.outputs.study.assembly:
        return
    for warning in [*one_class_warnings(report.outputs).values(), *_one_class_splits(report)]:
        yield Text(warning, warning=True)
    for split in reversed(report.outputs.splits):
        yield _trimmed_accuracy(report, split)
        yield _whole_accuracy(report, split)
    if report.is_comparable:
        yield _published_accuracy()
    yield _calibration(report)


def reliability(probability: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[3, bins]: each one's share of the documents, mean probability and share of true labels."""
    bins = filter(len, np.array_split(np.argsort(probability, kind="stable"), _BINS))
    figures = [(len(rows) / len(labels), probability[rows].mean(), labels[rows].mean()) for rows in bins]
    return np.reshape(figures, (-1, 3)).T


def _labelled(report: ReportContext, label: str, split: str, trimmed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and labels. A document with no proportion score has no label by that target."""
    outputs = report.outputs
    params = classifiers(outputs.context)[label].params | ({} if trimmed else {"removal": 0})
    labels, kept = labels_of(outputs.split(split), outputs.scores("late", split), params)
    return outputs.probability(label, split)[kept].astype(float), labels[kept]


def _one_class_splits(report: ReportContext) -> Iterator[str]:
    """Trimming can leave one class of a split that has both."""
    for label in classifiers(report.outputs.context):
        splits = [
            s for s in report.outputs.splits if len(set(_labelled(report, label, s, trimmed=True)[1])) == 1
        ]
        if splits:
            yield (
                f"The trimmed {' and '.join(splits)} documents of {label} are all of one class. Always "
                "giving the same answer is 100% accurate there, so its accuracy says nothing."
            )


def _settings(report: ReportContext) -> dict[str, list[Cell]]:
    """By label, with a search's classifiers together and in the order of their settings."""
    found, searches = classifiers(report.outputs.context), [*report.outputs.study.classifiers()]
    rows = {label: [kept.params.get(name) for name in _SETTINGS] for label, kept in found.items()}
    order = sorted(rows, key=lambda label: (searches.index(found[label].system), [*map(str, rows[label])]))
    return {label: [label, *rows[label]] for label in order}


def _held_out(probability: np.ndarray, labels: np.ndarray) -> list[Cell]:
    metrics = classification(probability, labels)
    balance = 100 * float(labels.mean()) if len(labels) else None
    return [metrics.get("accuracy"), metrics.get("majority"), balance, len(labels)]


def _trimmed_accuracy(report: ReportContext, split: str) -> Table:
    fit = report.outputs.context.done.get("classifier_fit")
    train = fit.result["train"] if fit else {}
    return Table(
        name=f"classifiers-trimmed-{split}",
        title=f"Accuracy on train and on trimmed {split}",
        source="Thesis, Tables 4.1 and 4.2",
        caption="Percentages at a cutoff of 0.5, beside those of always answering with the larger class. "
        "Each classifier is named by its search and trial. Removal drops that share of the documents around "
        "T from both splits, which makes the task easier. Lead right is the class balance. Train is a sample "
        "of the training documents, and is not measured for the gain target.",
        columns=[
            *(TableColumn("Classifier"), *_SETTINGS.values()),
            *(column._replace(group="Train") for column in _ACCURACY),
            *(column._replace(group=f"Trimmed {split}") for column in _HELD_OUT),
        ],
        rows=[
            [
                *settings,
                *(train.get(label, {}).get(name) for name in ("accuracy", "majority")),
                *_held_out(*_labelled(report, label, split, trimmed=True)),
            ]
            for label, settings in _settings(report).items()
        ],
        folded=split != report.split,
    )


def _whole_accuracy(report: ReportContext, split: str) -> Table:
    rows = []
    for label, settings in _settings(report).items():
        probability, labels = _labelled(report, label, split, trimmed=False)
        shares, predicted, true = reliability(probability, labels)
        error = float(shares @ np.abs(predicted - true)) if len(labels) else None
        auc = classification(probability, labels).get("auc")
        rows.append([*settings, *_held_out(probability, labels), auc, error])
    return Table(
        name=f"classifiers-whole-{split}",
        title=f"Accuracy on the whole of {split}",
        caption=f"The same classifiers on every {split} document that has a label, as in use. AUC is 0.5 for "
        f"a guess. ECE, the expected calibration error, is the mean gap between probability and outcome over "
        f"{_BINS} bins of equal size.",
        columns=[
            *(TableColumn("Classifier"), *_SETTINGS.values(), *_HELD_OUT),
            *(TableColumn("AUC", ".3f"), TableColumn("ECE", ".3f")),
        ],
        rows=rows,
        folded=split != report.split,
    )


def _published_accuracy() -> Table:
    return Table(
        name="classifiers-published",
        title="The published accuracies",
        source="Thesis, Tables 4.1 and 4.2",
        caption="The thesis’s bilinear classifier on BERT at T 0.75, on the full CNN/Daily Mail corpus.",
        columns=[
            _SETTINGS["removal"],
            *(TableColumn(n, SHARE) for n in ("Train", "Trimmed test", "Majority")),
        ],
        rows=[[removal, *figures] for removal, figures in published.ACCURACIES.items()],
    )


def _calibration(report: ReportContext) -> Figure:
    routers, split = report.outputs.assembled["routers"], report.split
    users = {router["classifier"]: name for name, router in reversed(routers.items())}
    axes = ("Predicted probability", "Share where the lead is right")
    with plotting("calibration", f"Calibration, {split}", *axes, report.mark) as plot:
        plot.line([0, 1], [0, 1], color=FAINT, linestyle=":", linewidth=1)
        for label, name in reversed(users.items()):
            _, predicted, true = reliability(*_labelled(report, label, split, trimmed=False))
            plot.curve(report.system(name), predicted, true, marker="o")
    return Figure(
        title="Calibration of the routers’ classifiers",
        caption=f"On the whole {split} split, each against its own target. A calibrated classifier follows "
        "the diagonal. Training weights the documents, which shifts the probabilities; the cutoff is fitted "
        "to make up for that. Routers that share a classifier are drawn once.",
        subplots=[plot.subplot],
    )
