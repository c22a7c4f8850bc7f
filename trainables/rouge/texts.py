"""Scoring summaries that are given as text."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from trainables.errors import InputError
from trainables.rouge.counts import keep_best
from trainables.rouge.pairs import pair_counts
from trainables.rouge.scores import COUNTS, Scores
from trainables.rouge.tokenizers import Tokenizer, choose_tokenizer, get_tokenizer, join

_CHUNK = 256  # pairs that are tokenised in one call
_SAMPLE = 200  # references from which the tokeniser is chosen


def score_pairs(
    predictions: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    tokenizer: str = "auto",
    alternatives: Sequence[Sequence[Sequence[str]]] = (),
) -> Scores:
    """Score each prediction against its reference, or against the best of several for each type of ROUGE.

    Args:
        predictions: Summaries, each a list of sentences.
        references: One for each prediction, in the same order.
        tokenizer: `english`, `unicode`, or `auto` to choose from the references.
        alternatives: For each prediction, its further references. Empty if none has any.
    """
    if len(predictions) != len(references):
        raise InputError(f"There are {len(predictions)} predictions but {len(references)} references.")
    words = get_tokenizer(tokenizer_for(references) if tokenizer == "auto" else tokenizer)
    best = np.empty((len(predictions), COUNTS), np.int32)
    keep_best(best, _count(zip(predictions, references, strict=True), words), True)
    if alternatives:
        for row, (prediction, others) in enumerate(zip(predictions, alternatives, strict=True)):
            for counts in _count(((prediction, other) for other in others), words):
                keep_best(best[row : row + 1], counts[None], not best[row, 4])
    return Scores(best)


def _count(pairs: Iterator[tuple[Sequence[str], Sequence[str]]], words: Tokenizer) -> np.ndarray:
    counts = [np.empty((0, 5), np.int32)]
    while chunk := list(itertools.islice(pairs, _CHUNK)):
        summaries = list(itertools.chain.from_iterable(chunk))
        hashes = words.hashes(join(list(itertools.chain.from_iterable(summaries))))
        counts.append(pair_counts(hashes, np.array(list(map(len, summaries))).reshape(-1, 2)))
    return np.concatenate(counts)


def tokenizer_for(references: Sequence[Sequence[str]]) -> str:
    """Chosen from the references alone, so that every system is scored alike."""
    spread = references[:: max(1, len(references) // _SAMPLE)]
    return choose_tokenizer(itertools.chain.from_iterable(spread))
