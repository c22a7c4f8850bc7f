"""The table that the page opens on."""

from orchestrator.artifacts.results import LeaderboardEntry, Score
from orchestrator.report.blocks import SCORE, SHARE, Cell, Column, Table
from orchestrator.report.context import ReportContext
from trainables.wording import counted


def leaderboard(report: ReportContext) -> Table:
    scores = [
        Column(name, SCORE, split.capitalize()) for split in report.outputs.splits for name in ("Score", "±")
    ]
    return Table(
        name="leaderboard",
        title="Leaderboard",
        caption=_caption(report),
        columns=[
            *(Column("System"), *scores),
            *(Column("Sentences", SHARE, "Length"), Column("Words", SHARE, "Length")),
            *(Column("Training, s", ",.1f"), Column("Documents a second", ",.0f")),
        ],
        rows=[_row(report, entry) for entry in report.results["leaderboard"]],
        strong=report.system(report.results["recommended"]),
    )


def _row(report: ReportContext, entry: LeaderboardEntry) -> list[Cell]:
    scores = [cell for score in (entry["validation"], entry["test"]) if score for cell in _cells(score)]
    return [
        *(report.system(entry["system"]), *scores, entry["sentences"], entry["words"]),
        *(entry["train_seconds"], entry["documents_per_second"]),
    ]


def _cells(score: Score) -> list[Cell]:
    return [score["score"], None if score["high"] is None else score["high"] - score["score"]]


def _caption(report: ReportContext) -> str:
    outputs = report.outputs
    sentences = [
        f"{report.metric_title} with its 95% interval, in the order of validation. The recommended system is "
        "in bold, and under each name is its model’s folder in the study. "
        f"Lengths are on {report.split}. Training is that of the saved model, without the search, "
        "and speed was timed on the prepared validation documents; a dash marks what was not timed."
    ]
    if outputs.ensemble:
        members = counted(len(outputs.ensemble["members"]), "member")
        sentences.append(f"The ensemble has {members}, and its validation score is cross-fitted.")
    if outputs.refitted:
        title = report.system(outputs.refitted).title
        sentences.append(f"The test score of {title} is from after its refit on train and validation.")
    return " ".join(sentences)
