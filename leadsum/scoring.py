"""JOINED: Studies side by side, from the outputs that they stored. No model runs.

What each name that `leadsum.compare` is given stands for.

`leadsum compare`.

`leadsum evaluate`.
"""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leadsum.models import load_model
from leadsum.studies import stored_context
from orchestrator.evaluation.comparison import (
    Scored,
    SideBySide,
    budget_warnings,
    common_objective,
    side_results,
)
from orchestrator.evaluation.scoring import Evaluation, require_perl, score_files
from orchestrator.report.outputs import StudyOutputs
from orchestrator.stages.context import Kind
from orchestrator.storage import open_storage
from orchestrator.storage.results import FORMAT, RESULTS, objective_result
from orchestrator.storage.study_folder import DESCRIPTION, open_study
from orchestrator.study.held_out import score_model, select_documents
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.readers import ReadOptions
from trainables.errors import InputError, unknown
from trainables.formats import digest, read_description
from trainables.inference.model import Model
from trainables.length import CountOrAuto, Length
from trainables.rouge.texts import score_pairs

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


_IN_STUDY = re.compile(r"(?P<study>.+)/models/(?P<system>[^/]+)")


@dataclass(frozen=True)
class Side:
    given: str | Path | Model
    folder: str | None = None  # of its study, if it is a study or one of a study's models
    system: str | None = None  # in that study; None for an unfinished one

    def study(self) -> Study | None:
        return Study.model_validate(open_study(self.folder)[1]["study"]) if self.folder else None

    def stored(self, name: str) -> StoredSystem:
        """Its outputs in its study. `name` is what to call it in an error."""
        if self.folder is None:
            hint = " A study's own lead is STUDY/models/lead." if self.given == "lead" else ""
            raise InputError(
                f"{name} is not a study, nor a model in a study's folder, so it has no stored summaries. "
                f"To run a model, give --data PATH.{hint}"
            )
        storage, description = open_study(self.folder)
        if self.system is None or Kind.ASSEMBLE not in description["stages"]:
            raise InputError(f"The study in {self.folder} has no results yet. `leadsum run` resumes it.")
        outputs = StudyOutputs(stored_context(storage, description))
        if self.system not in outputs.systems:
            raise unknown("system", self.system, outputs.systems)
        return StoredSystem(outputs, self.system)


def find_sides(given: Sequence[str | Path | Model]) -> dict[str, Side]:
    """By the name that each is shown under. A name that is given twice gets a number."""
    if odd := [one for one in given if not isinstance(one, str | Path | Model)]:
        raise InputError(f"Give each study or model as an argument of its own, but got {odd[0]!r}.")
    if len(given) < 2:
        raise InputError("Name at least two studies or models to compare.")
    sides, seen = {}, Counter[str]()
    for number, one in enumerate(given, start=1):
        name = f"model {number}" if isinstance(one, Model) else str(one)
        seen[name] += 1
        sides[name if seen[name] == 1 else f"{name} ({seen[name]})"] = _side(one)
    return sides


def _side(given: str | Path | Model) -> Side:
    if isinstance(given, Model) or given == "lead":
        return Side(given)
    if str(given).startswith("s3://"):
        location = str(given).rstrip("/")
    else:
        location = Path(given).expanduser().resolve().as_posix()
    if _is_study(location):
        storage = open_storage(location)
        results = read_description(storage.fetch(RESULTS), FORMAT) if storage.exists(RESULTS) else {}
        return Side(given, location, results.get("recommended"))
    if (match := _IN_STUDY.fullmatch(location)) and _is_study(match["study"]):
        return Side(given, match["study"], match["system"])
    return Side(given)


def _is_study(location: str) -> bool:
    is_folder = location.startswith("s3://") or Path(location).is_dir()
    return is_folder and open_storage(location).exists(DESCRIPTION)


def compare(
    *sides: str | Path | Model,
    data: str | Path | None = None,
    split: str | None = None,
    objective: str | Mapping[str, object] | None = None,
    sentences: CountOrAuto | None = None,
    words: int | None = None,
    max_sentences: CountOrAuto | None = None,
    tokenizer: str = "auto",
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
    group_field: str | None = None,
) -> SideBySide:
    """Score studies or models on the same documents, and test each against those before it.

    Without `data`, the sides must be studies of the same documents, and their stored summaries are used.
    With it, the documents are chosen as by `evaluate`, and only those that no side was trained on are scored.

    Example:
        >>> leadsum.compare("runs/short", "runs/long")["comparisons"][0]["difference"]

    Args:
        *sides: Two or more. A study stands for its recommended system, and `STUDY/models/NAME` for that
            system. With `data`, a side may also be a `Model`, or any name that `load_model` takes.
        data: A corpus to run the models on, as files or prepared.
        split: "train", "validation" or "test". By default test; validation, where a study has not scored its
            test split; or all of a corpus without splits.
        objective: What every side is scored by, as the study key takes it, such as "rouge2". By default it is
            the studies' own objective, or mean ROUGE where theirs differ.
        sentences: How many sentences every model picks, or "auto". By default each keeps its own length.
            This and all the arguments below need `data`.
        words: The most words that a summary may have, counted between spaces.
        max_sentences: How many sentences of a document every model reads, or "auto" for whole documents.
        tokenizer: ROUGE's words: "english" or "unicode". "auto" is the models', or else suits the text.
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds the summary.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
        references_field: A field whose list holds alternative summaries. One named "references" always does.
        group_field: A field whose value documents share if they must stay together, where a split is drawn.

    Returns:
        `systems`, with each side's scores, interval and length; `comparisons`, with each pair's difference,
        paired 95% interval and p; and the `source`, `split`, `documents`, `left_out`, `objective`,
        `tokenizer` and `warnings` that they come with.

    Raises:
        InputError: If a side cannot be found, if without `data` the sides have no stored summaries of the
            same documents, or if with it every document was trained on.
    """
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    found = find_sides(sides)
    studies = {name: study for name, side in found.items() if (study := side.study())}
    scoring, warnings = common_objective(studies, objective)
    if data is None:
        if (sentences, words, max_sentences, tokenizer, reading) != (None, None, None, "auto", ReadOptions()):
            raise InputError(
                "Stored summaries are compared as they are. To set a length, a tokenizer or how a corpus is "
                "read, give --data PATH."
            )
        stored = {name: side.stored(name) for name, side in found.items()}
        split, tokenizer = common_split(stored, split), common_tokenizer(stored)
        scored, budgets = stored_scores(stored, split), [study.words for study in studies.values()]
        warnings += stored_warnings(stored, split)
        left_out = 0
    else:
        models = [s.given if isinstance(s.given, Model) else load_model(s.given) for s in found.values()]
        models = [model.with_length(sentences, words, max_sentences) for model in models]
        selection = select_documents(dict(zip(found, models, strict=True)), data, split, reading, tokenizer)
        split, tokenizer, left_out = selection.split, selection.tokenizer, selection.left_out
        references = [document.reference for document in selection.documents]
        alternatives = [document.alternatives for document in selection.documents]
        scored, budgets = [], [model.length.words for model in models]
        for model in models:
            summaries = [summary.sentences for summary in model.summarize_all(selection.documents)]
            scored.append(Scored(score_pairs(summaries, references, tokenizer, alternatives), summaries))
        warnings += selection.warnings
    systems, comparisons = side_results({name: side.system for name, side in found.items()}, scored, scoring)
    return SideBySide(
        source="stored" if data is None else "data",
        split=split,
        documents=len(scored[0].scores),
        left_out=left_out,
        objective=objective_result(scoring),
        tokenizer=tokenizer,
        systems=systems,
        comparisons=comparisons,
        warnings=warnings + budget_warnings(scoring, budgets),
    )


_LEAD = 3  # sentences, where no model says


def evaluate(
    model: str | Path | Model | None = None,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    predictions: str | Path | None = None,
    references: str | Path | None = None,
    perl: bool = False,
    sentences: CountOrAuto | None = None,
    words: int | None = None,
    max_sentences: CountOrAuto | None = None,
    tokenizer: str = "auto",
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
    group_field: str | None = None,
) -> Evaluation:
    """Score `model` on `data`, or `predictions` against `references`.

    A model is never scored on a document that it is known to have been trained on: its study's own files give
    that study's own split, and from any others such documents are left out. Those, skipped documents and
    unread text are reported as warnings of the `leadsum` logger. Where a document has several references,
    each type of ROUGE takes the best of them.

    Example:
        >>> leadsum.evaluate("runs/news", data="news.csv", words=60)["mean"]

    Args:
        model: A `Model`, or any name that `load_model` takes.
        data: The corpus to score it on, as files or prepared.
        split: "train", "validation" or "test". By default the test split, or all of a corpus without splits.
        predictions: A file of any system's summaries.
        references: A file of references, joined to those by id, or else by position.
        perl: Whether to score with Perl ROUGE-1.5.5, as most papers do.
        sentences: How many sentences the model picks, or "auto" to let it choose. By default it keeps its
            own length. With `predictions`, this is the length of the lead in `lead_overlap`: 3 by default,
            and with "auto" that of each prediction.
        words: The most words that the model's summaries may have, counted between spaces.
        max_sentences: How many sentences of a document the model reads, or "auto" for whole documents.
        tokenizer: ROUGE's words: "english" or "unicode". "auto" is the model's, or else suits the text.
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds the summary.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
        references_field: A field whose list holds alternative summaries. One named "references" always does.
        group_field: A field whose value documents share if they must stay together, where a split is drawn.

    Returns:
        `documents`, `rouge1`, `rouge2`, `rougeLsum`, `mean` and `words`; `lead_overlap`, where the positions
        of the picked sentences are known; `unread`, where the model left sentences unread; `left_out`, the
        documents that it was trained on, if any; and `unchecked`, where those are unknown.

    Raises:
        InputError: If a file cannot be read, the arguments name neither of the two forms, or the model was
            trained on every document.
    """
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    if perl:
        require_perl()
    if model and data and not (predictions or references):
        loaded = model if isinstance(model, Model) else load_model(model)
        loaded = loaded.with_length(sentences, words, max_sentences)
        selection = select_documents({"the model": loaded}, data, split, reading, tokenizer)
        for warning in selection.warnings:
            logging.getLogger("leadsum").warning("%s", warning)
        return score_model(loaded, selection, perl)
    if predictions and references and not (model or data or split):
        if words is not None or max_sentences is not None:
            raise InputError("--words and --max-sentences need a MODEL. Predictions are scored as they are.")
        lead = _LEAD if sentences is None else Length.parse(sentences).sentences
        return score_files(predictions, references, reading, tokenizer, lead, perl)
    raise InputError(
        "Give either MODEL and --data (with --split, if you like), or --predictions and --references."
    )
