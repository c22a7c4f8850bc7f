"""What the compiled searches maximise:

    value(S) = (expected matches of S + bonuses of S) / (length of S + base)

The numerator is the summary's *worth*. Each further use of a gram is worth no more than the last.
So no sentence adds more to a summary than it is worth alone, which lets a search skip most sentences.
"""

from typing import NamedTuple

import numpy as np

from trainables.kernels import kernel

TIE = 1e-9


class Problem(NamedTuple):
    """One document's candidate sentences, and the limits on a summary of them."""

    grams: np.ndarray  # [words, 2] the stem and the bigram at each word
    starts: np.ndarray  # [sentences] into `grams`
    ends: np.ndarray  # [sentences]
    first_gain: np.ndarray  # [grams] into `gains`
    gains: np.ndarray  # [uses] what each use of a gram adds, gram after gram
    bonuses: np.ndarray  # [sentences] not negative
    lengths: np.ndarray  # [sentences] in the denominator
    base: float
    costs: np.ndarray  # [sentences] against the budget
    budget: float  # may be infinite
    fewest: int  # sentences; above 1 only with no budget
    most: int


@kernel
def values(problem: Problem, subsets: np.ndarray) -> np.ndarray:
    """The value of each row of sentences, whatever the limits."""
    out, next_gain = np.empty(len(subsets)), problem.first_gain.copy()
    for row, subset in enumerate(subsets):
        worth, length = 0.0, problem.base
        for s in subset:
            worth += add(problem, next_gain, s)
            length += problem.lengths[s]
        for s in subset:
            remove(problem, next_gain, s)
        out[row] = worth / length
    return out


@kernel
def surpluses(problem: Problem, summary: np.ndarray) -> np.ndarray:
    """What each sentence adds to the rest of `summary`, less its length at the summary's value a word.

    It is positive where the summary is better with the sentence than without. Where no swap of two sentences
    raises the value, no sentence that is left out has more than one that is in.
    """
    out, next_gain = np.empty(len(problem.starts)), problem.first_gain.copy()
    worth, length = 0.0, problem.base
    for s in summary:
        worth += add(problem, next_gain, s)
        length += problem.lengths[s]
    for s in range(len(out)):
        out[s] = add(problem, next_gain, s)
        remove(problem, next_gain, s)
    for s in summary:
        out[s] = remove(problem, next_gain, s)
        add(problem, next_gain, s)
    return out - worth / length * problem.lengths


@kernel(inline="always")
def add(problem: Problem, next_gain: np.ndarray, s: int) -> float:
    """Put a sentence into the summary whose state is `next_gain`, and say what it adds."""
    worth = problem.bonuses[s]
    for t in range(problem.starts[s], problem.ends[s]):
        for order in range(2):
            gram = problem.grams[t, order]
            worth += problem.gains[next_gain[gram]]
            next_gain[gram] += 1
    return worth


@kernel(inline="always")
def remove(problem: Problem, next_gain: np.ndarray, s: int) -> float:
    worth = problem.bonuses[s]
    for t in range(problem.starts[s], problem.ends[s]):
        for order in range(2):
            gram = problem.grams[t, order]
            next_gain[gram] -= 1
            worth += problem.gains[next_gain[gram]]
    return worth


@kernel
def worth_alone(problem: Problem) -> np.ndarray:
    """What each sentence is worth in an empty summary."""
    alone, next_gain = np.empty(len(problem.starts)), problem.first_gain.copy()
    for s in range(len(alone)):
        alone[s] = add(problem, next_gain, s)
        remove(problem, next_gain, s)
    return alone
