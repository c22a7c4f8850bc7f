"""Scoring summaries that are given as text."""

import itertools
from collections.abc import Sequence

import numpy as np

from trainables.errors import InputError
from trainables.rouge.pairs import pair_counts
from trainables.rouge.scores import Scores
from trainables.rouge.tokenizers import choose_tokenizer, get_tokenizer, join

_CHUNK = 256  # pairs that are tokenised in one call
_SAMPLE = 200  # references from which the tokeniser is chosen


def score_pairs(
    predictions: Sequence[Sequence[str]], references: Sequence[Sequence[str]], tokenizer: str = "auto"
) -> Scores:
    """Each prediction against its reference. Both are lists of sentences, and keep their order."""
    if len(predictions) != len(references):
        raise InputError(f"There are {len(predictions)} predictions but {len(references)} references.")
    words = get_tokenizer(tokenizer_for(references) if tokenizer == "auto" else tokenizer)
    counts = [np.empty((0, 5), np.int32)]
    pairs = zip(predictions, references, strict=True)
    while chunk := list(itertools.islice(pairs, _CHUNK)):
        summaries = list(itertools.chain.from_iterable(chunk))
        hashes = words.hashes(join(list(itertools.chain.from_iterable(summaries))))
        counts.append(pair_counts(hashes, np.array(list(map(len, summaries))).reshape(-1, 2)))
    return Scores(np.concatenate(counts))


def tokenizer_for(references: Sequence[Sequence[str]]) -> str:
    """Chosen from the references alone, so that every system is scored alike."""
    spread = references[:: max(1, len(references) // _SAMPLE)]
    return choose_tokenizer(itertools.chain.from_iterable(spread))
