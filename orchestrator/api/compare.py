"""`leadsum compare`."""

from collections.abc import Mapping
from pathlib import Path

from orchestrator.analysis.evaluation.documents import select_documents
from orchestrator.analysis.evaluation.models import summarize_documents
from orchestrator.analysis.side_by_side.objectives import budget_warnings, common_objective
from orchestrator.analysis.side_by_side.results import Scored, SideBySide, side_results
from orchestrator.analysis.side_by_side.stored import (
    common_split,
    common_tokenizer,
    stored_scores,
    stored_warnings,
)
from orchestrator.api.compare_sides import find_sides
from orchestrator.api.summarize import load_model
from orchestrator.artifacts.results import objective_result
from trainables.corpus.document import SPLITS
from trainables.corpus.readers import ReadOptions
from trainables.errors import InputError, unknown
from trainables.inference.arguments import Amount
from trainables.rouge.texts import score_pairs
from trainables.summarizing import Model


def compare(
    *sides: str | Path | Model,
    data: str | Path | None = None,
    split: str | None = None,
    objective: str | Mapping[str, object] | None = None,
    sentences: Amount | None = None,
    words: int | None = None,
    max_sentences: Amount | None = None,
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
        limits = [model.limits(sentences, words, max_sentences) for model in models]
        selection = select_documents(dict(zip(found, models, strict=True)), data, split, reading, tokenizer)
        split, tokenizer, left_out = selection.split, selection.tokenizer, selection.left_out
        references = [document.reference for document in selection.documents]
        alternatives = [document.alternatives for document in selection.documents]
        scored, budgets = [], [length.words for length, _ in limits]
        for model, (length, reach) in zip(models, limits, strict=True):
            summaries = [
                summary.sentences for summary in summarize_documents(model, selection, length, reach)
            ]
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
