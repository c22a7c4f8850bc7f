"""Scoring a file of predictions against a file of references."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from orchestrator.analysis.evaluation.scoring import Evaluation, score
from orchestrator.storage import localize
from trainables.corpus.readers import ReadOptions, Summary, read_summaries
from trainables.errors import InputError
from trainables.rouge.texts import tokenizer_for


def score_files(
    predictions: str | Path,
    references: str | Path,
    reading: ReadOptions,
    tokenizer: str,
    lead: int | None,
    perl: bool,
) -> Evaluation:
    """Line the files up and score them. The last three arguments are those of `score`."""
    produced, wanted = _paired(predictions, references, reading)
    if tokenizer == "auto":
        tokenizer = tokenizer_for([reference.sentences for reference in wanted])
    return score(produced, wanted, tokenizer, lead, perl)


def _paired(
    predictions: str | Path, references: str | Path, reading: ReadOptions
) -> tuple[list[Summary], list[Summary]]:
    """Two lists that run in step: by id where both files have ids, else by position."""
    if str(predictions) == str(references) == "-":
        raise InputError("Only one of the predictions and the references can come from standard input.")
    produced = read_summaries(_local(predictions), reading, role="prediction")
    wanted = read_summaries(_local(references), reading, role="reference")
    for path, summaries in ((predictions, produced), (references, wanted)):
        if not summaries:
            raise InputError(f"{path} holds no summaries.")
    if all(summary.id for summary in (*produced, *wanted)):
        return _by_id(produced, wanted, predictions, references), wanted
    shorter = min(len(produced), len(wanted))
    if any(summary.sentences for summary in (*produced[shorter:], *wanted[shorter:])):
        raise InputError(
            "There must be a prediction for each reference, but "
            f"{predictions} has {len(produced)} summaries and {references} has {len(wanted)}."
        )
    return produced[:shorter], wanted[:shorter]


def _local(path: str | Path) -> str:
    return localize(str(path)) if "://" in str(path) or str(path).startswith("~") else str(path)


def _by_id(
    produced: list[Summary], wanted: list[Summary], predictions: str | Path, references: str | Path
) -> list[Summary]:
    produced_ids, wanted_ids = [p.id for p in produced], [r.id for r in wanted]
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
