"""The work on a chunk of documents, which any process can do: from text to rows of the store's columns."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from trainables.corpus.analysis import analyse
from trainables.corpus.columns import Rows
from trainables.corpus.description import Skipped
from trainables.corpus.document import Document
from trainables.corpus.duplicates import sketch
from trainables.corpus.example import Example
from trainables.corpus.preparation import Preparation
from trainables.corpus.split import ARRAYS, COLUMNS, SINCE_FORMAT_2
from trainables.corpus.unread import Unread
from trainables.rouge.oracle import oracle, oracle_is_exact
from trainables.rouge.scorer import match_counts
from trainables.rouge.scores import Scores, padded

POSITION = "position"  # a column that only `audit` reads: each document's place in the input, over all parts
CLUES = {"sketch": "<u4", "group_value": "u1"}  # columns that last until copies and groups are labelled
KINDS = COLUMNS | SINCE_FORMAT_2 | CLUES | {POSITION: "<i8"}
Positioned = tuple[int, Document]
_Row = dict[str, np.ndarray]


class Chunk(NamedTuple):
    part: str
    documents: int
    columns: dict[str, Rows]
    tally: Counter[str]  # of the oracle's work
    skipped: list[Skipped]


def prepare_chunk(settings: Preparation, chunk: tuple[str, list[Positioned]]) -> Chunk:
    """Every column; but while K is still to be advised, not those of `score_chunk`."""
    part, documents = chunk
    examples, rows, skipped = [], [], list[Skipped]()
    for position, document in documents:
        example = analyse(document, settings.tokenizer, settings.read)
        if len(example.words) and len(example.reference):
            examples.append(example)
            group = document.fields.get(settings.group_field, "") if settings.group_field else ""
            clues = {"sketch": sketch(document), "group_value": np.frombuffer(group.encode(), np.uint8)}
            rows.append(_row(example) | clues | {POSITION: np.array([position])})
        else:
            reason = "no summary" if len(example.words) else "no text"
            skipped.append({"id": document.id, "part": part, "reason": reason})
    if settings.sentences == "auto":
        return Chunk(part, len(rows), _columns(rows), Counter(), skipped)
    scored = score_chunk(settings.sentences, (part, examples))
    return scored._replace(columns=_columns(rows) | scored.columns, skipped=skipped)


def score_chunk(k: int, chunk: tuple[str, list[Example]]) -> Chunk:
    """The columns of the lead and the oracle."""
    part, examples = chunk
    rows, tally = [], Counter[str]()
    for example in examples:
        best = oracle(example, k)
        counts = Scores(match_counts(example, np.array([np.arange(len(best)), best]))).counts
        rows.append({"lead": counts[0], "oracle": counts[1], "oracle_picks": padded(best, k)})
        if oracle_is_exact(len(example), k):
            tally["summaries_scored"] += math.comb(len(example), len(best))
        else:
            tally["inexact_oracles"] += 1
    return Chunk(part, len(rows), _columns(rows), tally, [])


def _row(example: Example) -> _Row:
    document, others = example.document(), example.alternatives
    text: list[object] = [document.id, document.sentences, document.reference, dict(document.fields)]
    if document.alternatives:  # a part's fingerprint hashes this column, so other documents keep four fields
        text += [None, document.alternatives]
    return {name: getattr(example, name) for name in ARRAYS} | {
        "text": np.frombuffer(orjson.dumps(text), np.uint8),
        "unread": Unread.of(document.sentences, len(example)).row(),
        "alternative_words": _joined([other.words for other in others]),
        "alternative_lengths": np.array([len(other.words) for other in others], np.int32),
        "alternative_lcs": _joined([other.lcs for other in others]),
    }


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if not arrays:
        return np.empty(0, np.uint8)  # which widens to any column's type
    return np.concatenate(arrays, axis=None)


def _columns(rows: list[_Row]) -> dict[str, Rows]:
    names = rows[0] if rows else ()
    return {name: Rows.pack([row[name] for row in rows], KINDS[name]) for name in names}
