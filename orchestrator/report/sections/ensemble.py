"""The ensemble's members, and what it gains over the best of the single systems."""

from collections.abc import Iterator

from orchestrator.report.answer import difference, verdict
from orchestrator.report.blocks import COUNT, SCORE, Block, Column, Table, Text
from orchestrator.report.context import ReportContext
from orchestrator.tracking.wording import shown
from trainables.model_folder import ENSEMBLE
from trainables.wording import counted

_OUTCOMES = {
    "better": "Combining paid.",
    "unclear": "Combining is not shown to pay.",
    "worse": "Combining did not pay.",
}


def blocks(report: ReportContext) -> Iterator[Block]:
    outputs = report.outputs
    if not (ensemble := outputs.ensemble):
        return
    if comparison := report.comparison(ENSEMBLE, outputs.best_single):
        text = (
            f"{_OUTCOMES[verdict(comparison)]} On {report.split}, the ensemble differs from "
            f"{report.system(outputs.best_single).title}, the best single system on validation, by "
            f"{difference(report, comparison)}."
        )
        if outputs.refitted in (ENSEMBLE, outputs.best_single):
            title = report.system(outputs.refitted).title
            text += f" Of the two, only {title} was trained again with the validation documents."
        yield Text(text)
    yield Table(
        name="ensemble",
        title="The ensemble’s members",
        caption=f"Chosen greedily from {counted(ensemble['candidates'], 'trained trial')}, by their outputs "
        "on validation. A member’s score is its own there. The ensemble’s validation score, "
        f"{report.mean(ENSEMBLE, 'validation'):.2f}, is cross-fitted: each of "
        f"{counted(ensemble['folds'], 'fold')} is summarised by members that were chosen on the others, so "
        "that it cannot win by overfitting. The saved members were chosen on all of validation.",
        columns=[
            *(Column("Stage"), Column("Trial", COUNT), Column("Weight", ".3g")),
            *(Column(report.metric_title, SCORE), Column("Values")),
        ],
        rows=[
            [
                *(member["stage"], member["trial"], member["weight"], member["score"]),
                shown(dict(sorted(outputs.trial(member["stage"], member["trial"]).sampled.items()))) or None,
            ]
            for member in ensemble["members"]
        ],
    )
