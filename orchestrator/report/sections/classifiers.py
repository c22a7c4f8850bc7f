"""How well each kept classifier tells where the lead is right (thesis, Tables 4.1 and 4.2)."""

from collections.abc import Iterator

import numpy as np

from orchestrator.analysis.classes import one_class_warnings
from orchestrator.jobs.objectives import classification, labels_of
from orchestrator.report import published
from orchestrator.report.blocks import COUNT, SETTING, SHARE, Block, Cell, Column, Figure, Table, Text
from orchestrator.report.context import ReportContext
from orchestrator.report.drawing import FAINT, plotting
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import classifiers

_BINS = 10
_SETTINGS = {
    "architecture": Column("Architecture"), "target": Column("Target"),
    "threshold": Column("T", SETTING), "removal": Column("Removal", SETTING),
}  # fmt: skip
_ACCURACY = [Column("Accuracy", SHARE), Column("Majority", SHARE)]
_HELD_OUT = [*_ACCURACY, Column("Lead right %", SHARE), Column("Documents", COUNT)]


def blocks(report: ReportContext) -> Iterator[Block]:
    if not report.outputs.study.assembly:
        return
    for warning in [*one_class_warnings(report.outputs).values(), *_one_class_splits(report)]:
        yield Text(warning, warning=True)
    for split in reversed(report.outputs.splits):
        yield _trimmed(report, split)
        yield _whole(report, split)
    if report.is_comparable:
        yield _published()
    yield _calibration(report)


def reliability(probability: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[3, bins]: each one's share of the documents, mean probability and share of true labels."""
    bins = filter(len, np.array_split(np.argsort(probability, kind="stable"), _BINS))
    figures = [(len(rows) / len(labels), probability[rows].mean(), labels[rows].mean()) for rows in bins]
    return np.reshape(figures, (-1, 3)).T


def _judged(report: ReportContext, label: str, split: str, trimmed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and labels. A document with no proportion score has no label by that target."""
    outputs = report.outputs
    params = classifiers(outputs.context)[label].kept.params | ({} if trimmed else {"removal": 0})
    labels, kept = labels_of(outputs.split(split), outputs.scores("late", split), params)
    return outputs.probability(label, split)[kept].astype(float), labels[kept]


def _one_class_splits(report: ReportContext) -> Iterator[str]:
    """Trimming can leave one class of a split that has both."""
    for label in classifiers(report.outputs.context):
        splits = [
            s for s in report.outputs.splits if len(set(_judged(report, label, s, trimmed=True)[1])) == 1
        ]
        if splits:
            yield (
                f"The trimmed {' and '.join(splits)} documents of {label} are all of one class. Always "
                "giving the same answer is 100% accurate there, so its accuracy says nothing."
            )


def _settings(report: ReportContext) -> dict[str, list[Cell]]:
    """By label, with a search's classifiers together and in the order of their settings."""
    found, searches = classifiers(report.outputs.context), [*report.outputs.study.classifiers()]
    rows = {label: [kept.params.get(name) for name in _SETTINGS] for label, (_, kept) in found.items()}
    order = sorted(rows, key=lambda label: (searches.index(found[label].search), [*map(str, rows[label])]))
    return {label: [label, *rows[label]] for label in order}


def _held_out(probability: np.ndarray, labels: np.ndarray) -> list[Cell]:
    metrics = classification(probability, labels)
    balance = 100 * float(labels.mean()) if len(labels) else None
    return [metrics.get("accuracy"), metrics.get("majority"), balance, len(labels)]


def _trimmed(report: ReportContext, split: str) -> Table:
    fit = report.outputs.context.done.get(Kind.CLASSIFIER_FIT)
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
            *(Column("Classifier"), *_SETTINGS.values()),
            *(column._replace(group="Train") for column in _ACCURACY),
            *(column._replace(group=f"Trimmed {split}") for column in _HELD_OUT),
        ],
        rows=[
            [
                *settings,
                *(train.get(label, {}).get(name) for name in ("accuracy", "majority")),
                *_held_out(*_judged(report, label, split, trimmed=True)),
            ]
            for label, settings in _settings(report).items()
        ],
        folded=split != report.split,
    )


def _whole(report: ReportContext, split: str) -> Table:
    rows = []
    for label, settings in _settings(report).items():
        probability, labels = _judged(report, label, split, trimmed=False)
        shares, predicted, true = reliability(probability, labels)
        error = float(shares @ np.abs(predicted - true)) if len(labels) else None
        rows.append(
            [
                *settings,
                *_held_out(probability, labels),
                classification(probability, labels).get("auc"),
                error,
            ]
        )
    return Table(
        name=f"classifiers-whole-{split}",
        title=f"Accuracy on the whole of {split}",
        caption=f"The same classifiers on every {split} document that has a label, as in use. AUC is 0.5 for "
        f"a guess. ECE, the expected calibration error, is the mean gap between probability and outcome over "
        f"{_BINS} bins of equal size.",
        columns=[
            Column("Classifier"),
            *_SETTINGS.values(),
            *_HELD_OUT,
            Column("AUC", ".3f"),
            Column("ECE", ".3f"),
        ],
        rows=rows,
        folded=split != report.split,
    )


def _published() -> Table:
    return Table(
        name="classifiers-published",
        title="The published accuracies",
        source="Thesis, Tables 4.1 and 4.2",
        caption="The thesis’s bilinear classifier on BERT at T 0.75, on the full CNN/Daily Mail corpus.",
        columns=[_SETTINGS["removal"], *(Column(n, SHARE) for n in ("Train", "Trimmed test", "Majority"))],
        rows=[[removal, *figures] for removal, figures in published.ACCURACIES.items()],
    )


def _calibration(report: ReportContext) -> Figure:
    routers, split = report.outputs.assembled["routers"], report.split
    users = {router["classifier"]: name for name, router in reversed(routers.items())}
    axes = ("Predicted probability", "Share where the lead is right")
    with plotting("calibration", f"Calibration, {split}", *axes, report.mark) as plot:
        plot.line([0, 1], [0, 1], color=FAINT, linestyle=":", linewidth=1)
        for label, name in reversed(users.items()):
            _, predicted, true = reliability(*_judged(report, label, split, trimmed=False))
            plot.curve(report.system(name), predicted, true, marker="o")
    return Figure(
        title="Calibration of the routers’ classifiers",
        caption=f"On the whole {split} split, each against its own target. A calibrated classifier follows "
        "the diagonal. Training weights the documents, which shifts the probabilities; the cutoff is fitted "
        "to make up for that. Routers that share a classifier are drawn once.",
        panels=[plot.panel],
    )
