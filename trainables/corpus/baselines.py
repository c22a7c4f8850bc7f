"""The lead and the oracle under an objective for which a prepared corpus does not store them."""

from collections.abc import Callable, Iterable

import numpy as np

from trainables.corpus.example import Example
from trainables.length import Length, fill
from trainables.rouge.objective import MEAN_ROUGE
from trainables.rouge.oracle import free_oracle, oracle
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import COUNTS, Scores, padded


def lead_picks(example: Example) -> np.ndarray:
    """The first sentences that fit the objective's word budget."""
    budget = Length(words=example.objective.words)
    return fill(range(len(example)), example.sentences, budget, keep_repeats=True)


def oracle_picks(example: Example, k: int) -> np.ndarray:
    """The best `k` sentences, or the best within the objective's word budget."""
    if example.objective.words:
        return free_oracle(example, len(example))
    return oracle(example, k)


def score_picks(examples: Iterable[Example], pick: Callable[[Example], np.ndarray], width: int = 1) -> Scores:
    """The scores of what `pick` takes from each document. The picks are padded to at least `width`."""
    counts, picks, objective = [], [], MEAN_ROUGE
    for example in examples:
        picks.append(pick(example))
        counts.append(summary_counts(example, picks[-1]))
        objective = example.objective
    width = max([width, *map(len, picks)])
    rows = np.array([padded(own, width) for own in picks], np.int16).reshape(-1, width)
    return Scores(np.array(counts, np.int32).reshape(-1, COUNTS), rows, objective)
