"""Studies side by side, from the outputs that they stored. No model runs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.side_by_side.results import Scored
from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.formats import digest

_RUN_THEM = "Give --data PATH, to run the models on the same documents."


@dataclass(frozen=True)
class StoredSystem:
    outputs: StudyOutputs  # of its study
    system: str


def common_split(sides: Mapping[str, StoredSystem], asked: str | None) -> str:
    """The split that was asked for; else test, if every study has scored it; else validation."""
    untested = [name for name, side in sides.items() if "test" not in side.outputs.splits]
    if asked == "train":
        raise InputError(f"A study stores no summaries of its train split. {_RUN_THEM}")
    if asked == "test" and untested:
        raise InputError(
            f"{untested[0]} has not scored its test split. Run it to its end, or pass --split validation."
        )
    return asked or ("validation" if untested else "test")


def common_tokenizer(sides: Mapping[str, StoredSystem]) -> str:
    (first, one), *others = ((name, side.outputs.corpus.tokenizer) for name, side in sides.items())
    for name, tokenizer in others:
        if tokenizer != one:
            raise InputError(
                f"{first} was scored with the {one} tokenizer and {name} with {tokenizer}, so their stored "
                f"scores do not compare. {_RUN_THEM}"
            )
    return one


def stored_scores(sides: Mapping[str, StoredSystem], split: str) -> list[Scored]:
    """Of each saved model, in the first study's order. Studies on other documents are refused."""
    documents = {name: _documents(side, split) for name, side in sides.items()}
    contents = {name: [*map(_content, own)] for name, own in documents.items()}
    first, scored = next(iter(sides)), []
    for name, side in sides.items():
        if Counter(contents[name]) != Counter(contents[first]):
            shared = (Counter(contents[name]) & Counter(contents[first])).total()
            raise InputError(
                f"{first} and {name} were scored on different {split} documents: {len(contents[first]):,} "
                f"and {len(contents[name]):,}, of which {shared:,} are the same. {_RUN_THEM}"
            )
        rows = np.empty(len(contents[name]), np.int64)
        rows[np.argsort(contents[first], kind="stable")] = np.argsort(contents[name], kind="stable")
        scores = side.outputs.scores(side.system, split)[rows]
        assert scores.picks is not None
        summaries = [
            [documents[name][row].sentences[index] for index in picks if index >= 0]
            for row, picks in zip(rows.tolist(), scores.picks.tolist(), strict=True)
        ]
        scored.append(Scored(scores, summaries))
    return scored


def stored_warnings(sides: Mapping[str, StoredSystem], split: str) -> list[str]:
    warnings = []
    if any(side.outputs.context.prepared["synthetic"] for side in sides.values()):
        warnings.append("These scores are on synthetic data, and say nothing about real articles.")
    if split == "validation":
        warnings.append("Validation chose each study's models, so these scores flatter them.")
        warnings += [
            f"The scores of {name} are from before its refit on train and validation."
            for name, side in sides.items()
            if side.system == side.outputs.refitted
        ]
    return warnings


def _documents(side: StoredSystem, split: str) -> list[Document]:
    stored = side.outputs.split(split)
    return [stored.document(row) for row in range(len(stored))]


def _content(document: Document) -> str:
    """What makes two documents the same: the article, however it was cut into sentences, and the references.

    Neither an id nor a split's fingerprint would do. Two corpora may share ids, and the fingerprint changes
    with the study's lengths.
    """
    return digest("".join("".join(document.sentences).split()), document.reference, document.alternatives)
