"""Systems' summaries, scored on the same documents.

Summaries come from models, from what studies stored, or from files of predictions. Each source gives one
`EvaluationSet` and a `ScoredSystem` for each system, and the results of both `evaluate` and `compare` are
made from those two alone.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, cast

import numpy as np

from orchestrator.evaluation.perl import perl_scores
from orchestrator.storage import localize
from orchestrator.storage.corpora import warn_of_skipped
from orchestrator.storage.results import ObjectiveResult, ScoreSummary, objective_result
from trainables.corpus.document import Document
from trainables.corpus.readers import ReadOptions, SummaryText, read_summaries
from trainables.errors import InputError
from trainables.length import Length
from trainables.rouge.objective import MEAN_ROUGE
from trainables.rouge.scores import Scores
from trainables.rouge.texts import score_pairs, tokenizer_for
from trainables.rouge.tokenizers import get_tokenizer

NOTHING_TO_SCORE = "There is nothing to score: no reference has a word in it, or no article has."

Source = Literal["data", "stored", "files"]  # models that were run, studies' outputs, or files of predictions


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    """The documents on which every system is scored, and what it is scored by."""

    source: Source
    documents: list[Document]  # those of a file of references have no sentences
    tokenizer: str
    objective: ObjectiveResult = field(default_factory=lambda: objective_result(MEAN_ROUGE))
    split: str | None = None  # the one that was asked for; else the one that a study supplied
    left_out: int = 0  # documents that a model was trained on
    unchecked: bool = False  # whether a model's training documents are unknown
    warnings: list[str] = field(default_factory=list)

    def rouge(self, summaries: Sequence[Sequence[str]], picks: np.ndarray | None) -> Scores:
        """Score a summary of each document. Each type of ROUGE takes the best of the references."""
        references = [document.reference for document in self.documents]
        alternatives = [document.alternatives for document in self.documents]
        scores = score_pairs(summaries, references, self.tokenizer, alternatives if any(alternatives) else ())
        return replace(scores, picks=picks)


@dataclass(frozen=True)
class ScoredSystem:
    """One system's summaries and their scores, in the order of an `EvaluationSet`'s documents."""

    summaries: Sequence[Sequence[str]]
    scores: Scores
    length: Length  # that the summaries were asked to have
    unread: int = 0  # sentences that the model did not read
    name_in_study: str | None = None
    metrics: dict[str, np.ndarray] = field(default_factory=dict)  # [documents] of each plug-in's metric

    def means(self) -> ScoreSummary:
        """Over the documents: the figures of `Scores.summary`, and each metric under its name."""
        return self.scores.summary() | {name: float(values.mean()) for name, values in self.metrics.items()}


class Evaluation(TypedDict):
    """What `leadsum.evaluate` returns. Scores are means of F1 over the documents, from 0 to 100.

    Each plug-in's metric is there too, under its name and on its own scale.
    """

    documents: int
    rouge1: float
    rouge2: float
    rougeLsum: float
    mean: float  # of those three
    words: float  # in a summary, as ROUGE counts them
    lead_overlap: NotRequired[float]  # the percentage of picked sentences that lie in the lead
    unread: NotRequired[int]  # sentences that the model did not read, if there are any
    left_out: NotRequired[int]  # documents that the model was trained on, if there are any
    unchecked: NotRequired[bool]  # true, if what the model was trained on is unknown


def evaluation_result(on: EvaluationSet, system: ScoredSystem, perl: bool) -> Evaluation:
    """One system's means. With `perl`, the ROUGE scores come from Perl ROUGE."""
    result = system.means()
    if system.scores.picks is not None:
        result["lead_overlap"] = system.scores.lead_overlap(system.length.sentences)
    if perl:
        if on.tokenizer != "english":
            raise InputError("Perl ROUGE reads English only. Leave out --perl, or pass --tokenizer english.")
        words = get_tokenizer("english").split
        references = [[r for r in (d.reference, *d.alternatives) if any(map(words, r))] for d in on.documents]
        result |= perl_scores(system.summaries, references)
    caveats = {"unread": system.unread, "left_out": on.left_out, "unchecked": on.unchecked}
    return cast(Evaluation, result | {name: value for name, value in caveats.items() if value})


def picks_array(picks: Sequence[Sequence[int]]) -> np.ndarray | None:
    """[documents, most picks] sentence indices, padded with -1. None if nothing was picked."""
    width = max(map(len, picks))
    return np.array([[*own, *[-1] * (width - len(own))] for own in picks]) if width else None


def score_files(
    files: Mapping[str, str | Path],
    references: str | Path,
    reading: ReadOptions,
    tokenizer: str,
    length: Length,
) -> tuple[EvaluationSet, dict[str, ScoredSystem]]:
    """Score files of predictions. A reference that has no words is skipped, and named in a warning.

    Args:
        files: Each system's predictions, by its name.
        references: The file of references, which each is joined to by id, or else by position.
        reading: How the files are read.
        tokenizer: A name, or "auto" for the one that suits the references.
        length: Of the lead that `lead_overlap` refers to.
    """
    if [*map(str, files.values()), str(references)].count("-") > 1:
        raise InputError("Only one of the predictions and the references can come from standard input.")
    read = {name: _read(path, reading, "prediction") for name, path in files.items()}
    wanted = _read(references, reading, "reference")
    predictions = {name: _aligned(read[name], wanted, path, references) for name, path in files.items()}
    documents = [
        Document(
            reference.id or f"number {number}", (), reference.sentences, alternatives=reference.alternatives
        )
        for number, reference in enumerate(wanted[: min(map(len, predictions.values()))], start=1)
    ]
    if tokenizer == "auto":
        tokenizer = tokenizer_for([document.reference for document in documents])
    everything, systems = EvaluationSet(source="files", documents=documents, tokenizer=tokenizer), {}
    for name, own in predictions.items():
        summaries = [summary.sentences for summary in own[: len(documents)]]
        scores = everything.rouge(summaries, None)
        has_reference = scores.counts[:, 4] > 0  # which is the same for every system
        if not (rows := np.flatnonzero(has_reference).tolist()):
            raise InputError(NOTHING_TO_SCORE)
        scores = replace(scores[has_reference], picks=_stated_picks([own[row] for row in rows]))
        systems[name] = ScoredSystem([summaries[row] for row in rows], scores, length)
    warn_of_skipped(
        [{"id": documents[i].id, "reason": "no reference"} for i in np.flatnonzero(~has_reference)]
    )
    return replace(everything, documents=[documents[row] for row in rows]), systems


def _read(
    path: str | Path, reading: ReadOptions, role: Literal["prediction", "reference"]
) -> list[SummaryText]:
    local = localize(str(path)) if "://" in str(path) or str(path).startswith("~") else str(path)
    if not (summaries := read_summaries(local, reading, role=role)):
        raise InputError(f"{path} holds no summaries.")
    return summaries


def _stated_picks(summaries: Sequence[SummaryText]) -> np.ndarray | None:
    """None unless every summary says where its sentences lie in the article."""
    if any(summary.indices is None and summary.sentences for summary in summaries):
        return None
    return picks_array([summary.indices or [] for summary in summaries])


def _aligned(
    produced: list[SummaryText], wanted: list[SummaryText], predictions: str | Path, references: str | Path
) -> list[SummaryText]:
    """The predictions in the order of the references: by id where both files have ids, else by position."""
    produced_ids, wanted_ids = [p.id for p in produced], [r.id for r in wanted]
    if not all(produced_ids + wanted_ids):
        shorter = min(len(produced), len(wanted))  # either file may end in blank lines
        if any(summary.sentences for summary in (*produced[shorter:], *wanted[shorter:])):
            raise InputError(
                "There must be a prediction for each reference, but "
                f"{predictions} has {len(produced)} summaries and {references} has {len(wanted)}."
            )
        return produced[:shorter]
    if produced_ids == wanted_ids:
        return produced
    for path, ids, other, other_ids in (
        (predictions, produced_ids, references, wanted_ids),
        (references, wanted_ids, predictions, produced_ids),
    ):
        counts = Counter(ids)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"The files are joined by id, but {path} repeats {_some(repeated)}.")
        if missing := [name for name in other_ids if name not in counts]:
            raise InputError(
                f"The files are joined by id, but {path} ({len(ids)} summaries) lacks {len(missing)} "
                f"of the {len(other_ids)} in {other}: {_some(missing)}."
            )
    by_id = dict(zip(produced_ids, produced, strict=True))
    return [by_id[name] for name in wanted_ids]


def _some(ids: Sequence[str | None]) -> str:
    named = ", ".join(map(repr, ids[:3]))
    return f"{named}, …" if len(ids) > 3 else named
