"""The systems that need no training."""

import numpy as np

from trainables.corpus.store import Split
from trainables.rouge.scorer import match_counts
from trainables.rouge.scores import Scores, padded
from trainables.summarizing import random_pick
from trainables.training.outputs import Outputs

ORACLES = ("oracle_classifier", "oracle")


def baselines(split: Split, k: int, seed: int) -> dict[str, Outputs]:
    counts, picks = [], []
    for example in (split[index] for index in range(len(split))):
        pick = random_pick(example, k, seed)
        counts.append(match_counts(example, pick[None])[0])
        picks.append(padded(pick, k))
    scores = {"lead": split.lead, "random": Scores(np.stack(counts), np.stack(picks)), "oracle": split.oracle}
    return {name: Outputs(vars(Scores(s.counts, s.picks))) for name, s in scores.items()}
