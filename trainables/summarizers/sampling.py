"""BanditSum's exploration of one document, compiled: its samples, and all the rewards that its loss needs."""

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.subset_counts import score_references
from trainables.rouge.tables import reference_tables


@kernel
def explore(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    affinity: np.ndarray,
    uniforms: np.ndarray,
    epsilon: float,
    draws: np.ndarray,
    rewards: np.ndarray,
    sentence_rewards: np.ndarray,
) -> None:
    """Fills `draws`, `rewards` (of each sample, and last of the greedy summary) and `sentence_rewards`."""
    samples, k = uniforms.shape
    drawn, subsets = draw(affinity, uniforms, epsilon), np.empty((samples + 1, k), np.int16)
    for row in range(samples):
        for i in range(k):
            draws[row, i] = subsets[row, i] = drawn[row, i]
    _fill_with_highest(subsets[samples], affinity)
    for row in range(samples + 1):  # an insertion sort, since the library's allocates for each row
        for i in range(1, k):
            for j in range(i, 0, -1):
                if subsets[row, j] < subsets[row, j - 1]:
                    subsets[row, j], subsets[row, j - 1] = subsets[row, j - 1], subsets[row, j]
    tables = reference_tables(words, bounds, references, ends, lcs)
    score_references(tables, subsets, rewards)
    score_references(tables, np.arange(len(affinity), dtype=np.int16).reshape(-1, 1), sentence_rewards)


@kernel(error_model="numpy")
def draw(affinity: np.ndarray, uniforms: np.ndarray, epsilon: float) -> np.ndarray:
    """A row of sentences without replacement for each row of uniforms, by inverting the q below."""
    n, total = len(affinity), affinity.sum()
    drawn, taken = np.empty(uniforms.shape, np.int64), np.empty(n, np.bool_)
    for sample in range(len(uniforms)):
        taken[:] = False
        left = total
        for step in range(uniforms.shape[1]):
            rest, choice, even, scale = uniforms[sample, step], 0, epsilon / (n - step), (1 - epsilon) / left
            for sentence in range(n):
                if not taken[sentence]:
                    choice = sentence
                    rest -= even + scale * affinity[sentence]
                    if rest < 0:
                        break
            drawn[sample, step], taken[choice] = choice, True
            left -= affinity[choice]
    return drawn


@kernel
def _fill_with_highest(picks: np.ndarray, affinity: np.ndarray) -> None:
    """The earlier sentence wins a tie. For a few picks this is quicker than a sort."""
    taken = np.zeros(len(affinity), np.bool_)
    for i in range(len(picks)):
        best = -1
        for sentence in range(len(affinity)):
            if not taken[sentence] and (best < 0 or affinity[sentence] > affinity[best]):
                best = sentence
        picks[i], taken[best] = best, True
