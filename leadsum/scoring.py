"""`evaluate` and `compare`. Both score their systems in the same way, and `compare` adds the paired tests."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from leadsum.corpora import Reading
from trainables.errors import InputError

if TYPE_CHECKING:
    from orchestrator.evaluation.comparison import SideBySide
    from orchestrator.evaluation.scoring import Evaluation
    from trainables.inference.model import Model


def evaluate(
    model: "str | Path | Model | None" = None,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    predictions: str | Path | None = None,
    references: str | Path | None = None,
    perl: bool = False,
    plugins: Sequence[str | Path] = (),
    sentences: int | Literal["auto"] | None = None,
    words: int | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    tokenizer: str = "auto",
    **reading: Unpack[Reading],
) -> "Evaluation":
    """Score a model on a corpus, or any system's predictions against references.

    A model is never scored on a document that it is known to have been trained on: its study's own files give
    that study's own split, and from any others such documents are left out. Those, skipped documents and
    unread text are reported as warnings of the `leadsum` logger. Where a document has several references,
    each type of ROUGE takes the best of them.

    Example:
        >>> leadsum.evaluate("runs/news", data="news.csv", words=60)["mean"]
        >>> leadsum.evaluate(predictions="system.txt", references="gold.txt")["rouge2"]

    Args:
        model: A model or study folder, a Hub name, an MLflow models:/ URI, "lead" or "lexrank". In
            Python, also a `Model`.
        data: The corpus to score the model on, as files or prepared.
        split: "train", "validation" or "test". By default the test split, or all of a corpus without splits.
        predictions: Any system's summaries: one a line, or JSON lines.
        references: What to score the predictions against. They are joined by id, or else by position.
        perl: Score with Perl ROUGE-1.5.5, as most papers do.
        plugins: Python files whose metrics are scored too, beside those of the model's study.
        sentences: Sentences in a summary, or "auto" to let the model choose. The model's own by default.
            With `predictions`, the length of the lead that their overlap is measured with: 3 by default, and
            with "auto" that of each prediction.
        words: The most words in a summary, counted between spaces.
        max_sentences: Sentences of a document to read. "auto" reads whole documents.
        tokenizer: ROUGE's words: "english" or "unicode". "auto" is the model's, or else suits the text.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        `documents`, `rouge1`, `rouge2`, `rougeLsum`, `mean`, `words`, and each metric under its name;
        `lead_overlap`, where the positions of the picked sentences are known; `unread`, where the model left
        sentences unread; `left_out`, the documents that it was trained on, if any; and `unchecked`, where
        those are unknown.

    Raises:
        InputError: If a file cannot be read, the arguments name neither of the two forms, or the model was
            trained on every document.
    """
    from orchestrator.evaluation.perl import require_perl
    from orchestrator.evaluation.scoring import evaluation_result
    from orchestrator.study.systems import Side, find_side, score_systems
    from trainables.corpus.readers import ReadOptions

    if perl:
        require_perl()
    if model and data and not (predictions or references):
        side = Side(model)
        with suppress(InputError, OSError):  # its study gives only metrics, and need not be readable
            side = find_side(model)
    elif predictions and references and not (model or data or split):
        side = Side(predictions)
    else:
        raise InputError(
            "Give either MODEL and --data (with --split, if you like), or --predictions and --references."
        )
    on, scored = score_systems(
        {"the model": side},
        data=data,
        references=references,
        split=split,
        objective="mean",
        plugins=plugins,
        sentences=sentences,
        words=words,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        reading=ReadOptions(**reading),
    )
    for warning in on.warnings:
        logging.getLogger("leadsum").warning("%s", warning)
    return evaluation_result(on, scored["the model"], perl)


def compare(
    *sides: "str | Path | Model",
    data: str | Path | None = None,
    split: str | None = None,
    references: str | Path | None = None,
    objective: str | Mapping[str, object] | None = None,
    plugins: Sequence[str | Path] = (),
    sentences: int | Literal["auto"] | None = None,
    words: int | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    tokenizer: str = "auto",
    **reading: Unpack[Reading],
) -> "SideBySide":
    """Set studies, models or predictions side by side, with paired intervals.

    Each side is tested against those before it. By default the sides must be studies of the same documents,
    and their stored summaries are used as they are, so lengths and reading options cannot be set. With
    `data`, the documents are chosen as by `evaluate`, and only those that no side was trained on are scored.

    Example:
        >>> leadsum.compare("runs/short", "runs/long")["comparisons"][0]["difference"]

    Args:
        *sides: Two or more studies, each for its recommended system, or STUDY/models/NAME. With `data`, any
            model, "lead" or "lexrank". With `references`, files of predictions. In Python, a model may be a
            `Model`.
        data: Run the models on this corpus. By default the studies' stored summaries are used.
        split: "validation" or "test"; with `data`, also "train". By default test; validation, where a study
            has not scored its test split; or all of a corpus without splits.
        references: What to score files of predictions against.
        objective: What every side is judged by, such as "rouge2", "rouge1_recall" or a metric's name. By
            default the studies' own, or mean ROUGE where theirs differ.
        plugins: Python files whose metrics are scored too, beside those of the studies.
        sentences: Sentences in a summary, or "auto". By default each model keeps its own length.
        words: The most words in a summary, counted between spaces.
        max_sentences: Sentences of a document to read. "auto" reads whole documents.
        tokenizer: ROUGE's words: "english" or "unicode". "auto" is the models', or else suits the text.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        `systems`, with each side's scores, interval and length; `comparisons`, with each pair's difference,
        paired 95% interval and p; and the `source`, `split`, `documents`, `left_out`, `objective`,
        `metrics`, `tokenizer` and `warnings` that they come with.

    Raises:
        InputError: If a side cannot be found, if studies have no stored summaries of the same documents, or
            if every document of `data` was trained on.
    """
    from orchestrator.evaluation.comparison import side_by_side
    from orchestrator.study.systems import find_sides, score_systems
    from trainables.corpus.readers import ReadOptions

    if len(found := find_sides(sides)) < 2:
        raise InputError("Name at least two studies or models to compare.")
    on, scored = score_systems(
        found,
        data=data,
        references=references,
        split=split,
        objective=objective,
        plugins=plugins,
        sentences=sentences,
        words=words,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        reading=ReadOptions(**reading),
    )
    return side_by_side(on, scored)
