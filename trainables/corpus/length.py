"""How many sentences a corpus's summaries should have."""

from collections.abc import Sequence

import numpy as np

from trainables.corpus.example import Example
from trainables.corpus.split import Split, sample_indices
from trainables.length import MOST_PICKS
from trainables.rouge.leads import lead_counts
from trainables.rouge.oracle import free_oracle
from trainables.rouge.scores import Scores

ADVICE_DOCUMENTS = 2000  # the advice is drawn from `train.sample(ADVICE_DOCUMENTS)`


def advise_sentences(train: Split | Sequence[Example]) -> int:
    """The number of sentences that a trained model should pick: as many as the oracle takes, on average.

    Args:
        train: Training documents only.
    """
    sample = sample_indices(len(train), ADVICE_DOCUMENTS).tolist()
    lengths = [len(free_oracle(train[index])) for index in sample]
    return max(1, round(float(np.mean(lengths))))


def lead_k_curve(split: Split, longest: int = MOST_PICKS) -> np.ndarray:
    """The mean score, from 0 to 100, of the first k sentences, for k = 1, 2, … `longest`.

    Args:
        split: The documents. A shorter one than k gives all its sentences.
        longest: The last k.
    """
    lengths, total = np.arange(1, longest + 1), np.zeros(longest)
    for index in range(len(split)):
        total += Scores(lead_counts(split[index], lengths), objective=split.objective).mean
    return total / len(split)
