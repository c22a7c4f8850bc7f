"""What to know before quoting a study's scores: the `warnings` of `results.json`."""

from collections.abc import Iterator

from orchestrator.analysis.classes import one_class_warnings
from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.data.fingerprint import copies_warning
from orchestrator.jobs.base import History
from trainables.corpus.unread import unread_warning
from trainables.model_folder import ENSEMBLE
from trainables.wording import counted

FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains


def caveats(outputs: StudyOutputs) -> list[str]:
    return [*_of_data(outputs), *_of_models(outputs)]


def _of_data(outputs: StudyOutputs) -> Iterator[str]:
    prepared, split = outputs.context.prepared, outputs.splits[-1]
    if prepared["synthetic"]:
        yield "These scores are on synthetic data, and say nothing about real articles."
    if outputs.study.scale == "smoke":
        yield "This was a smoke run: it shows that the study runs, and its scores mean nothing."
    if (count := prepared["documents"][split]) < FEW_DOCUMENTS:
        yield f"The {split} split has only {counted(count, 'document')}, so the intervals are wide."
    if warning := copies_warning(prepared.get("dropped_copies", {})):
        yield warning
    if outputs.unread:
        yield unread_warning(outputs.unread, outputs.corpus.max_sentences)
    if not outputs.oracle_is_exact:
        yield "The oracle is inexact: it comes from a greedy search, and the true one may be higher."
    picks = outputs.of(outputs.assembled["recommended"], split)[0].arrays["picks"]
    if outputs.study.words and (empty := int((picks < 0).all(axis=1).sum())):
        budget, documents = counted(outputs.study.words, "word"), counted(empty, f"{split} document")
        yield f"No sentence fits {budget} in {documents}, whose summaries are empty and score 0."


def _of_models(outputs: StudyOutputs) -> Iterator[str]:
    if note := outputs.assembled.get("note"):
        yield note
    if shortened := _shortened(outputs):
        yield f"The time limit shortened the training of {', '.join(shortened)}, so more time may do better."
    if outputs.refitted:
        yield (
            f"The saved model of {outputs.refitted} was trained again on train and validation together. Its "
            "test score is that model's, and its validation score is from before."
        )
    in_use = {router["classifier"] for router in outputs.assembled["routers"].values()}
    yield from (warning for label, warning in one_class_warnings(outputs).items() if label in in_use)


def _shortened(outputs: StudyOutputs) -> list[str]:
    """Each saved model that took fewer steps than were planned, with the share that it took."""
    histories = {name: [outputs.history(name)] for name in outputs.study.summarizers()}
    for router in outputs.assembled["routers"].values():
        histories[router["classifier"]] = [outputs.classifier_history(router["classifier"])]
    if outputs.ensemble:
        members = outputs.ensemble["members"]
        histories[ENSEMBLE] = [outputs.trial(member["stage"], member["trial"]).history for member in members]
    shares = {name: _share_of_steps(own) for name, own in histories.items() if name != outputs.refitted}
    return [
        f"{name} (to {max(1, int(100 * share))}% of its steps)" for name, share in shares.items() if share < 1
    ]


def _share_of_steps(histories: list[History]) -> float:
    taken = sum(history[-1]["steps"] for history in histories)
    return taken / sum(history[-1].get("planned_steps", history[-1]["steps"]) for history in histories)
