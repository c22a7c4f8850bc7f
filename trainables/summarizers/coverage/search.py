"""The compiled search for the summary S of highest value: greedy, then exact if S is short, then by swaps.

    value(S) = (expected matches of S + bonuses of S) / (length of S + base)

The numerator is the summary's *worth*. Each further use of a gram is worth no more than the last.
So no sentence adds more to a summary than it is worth alone, which lets a search skip most sentences.
"""

from typing import NamedTuple

import numpy as np

from trainables.kernels import kernel

_TIE = 1e-9
_SHORT = 4  # the most sentences of a summary that is searched for exactly
_MOST_NODES = 20_000  # the exact search then stops, with the best summary that it has seen
_MOST_PASSES = 3  # of swaps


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


def search(problem: Problem) -> np.ndarray:
    """The sentences of the best summary found, ascending."""
    chosen = np.zeros(len(problem.starts), np.bool_)
    _improve(problem, chosen, 0)
    if 0 < chosen.sum() <= _SHORT:
        _branch_and_bound(problem, chosen)
    _improve(problem, chosen, _MOST_PASSES)
    return np.flatnonzero(chosen)


@kernel
def values(problem: Problem, subsets: np.ndarray) -> np.ndarray:
    """The value of each row of sentences, whatever the limits."""
    out, next_gain = np.empty(len(subsets)), problem.first_gain.copy()
    for row, subset in enumerate(subsets):
        worth, length = 0.0, problem.base
        for s in subset:
            worth += _add(problem, next_gain, s)
            length += problem.lengths[s]
        for s in subset:
            _remove(problem, next_gain, s)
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
        worth += _add(problem, next_gain, s)
        length += problem.lengths[s]
    for s in range(len(out)):
        out[s] = _add(problem, next_gain, s)
        _remove(problem, next_gain, s)
    for s in summary:
        out[s] = _remove(problem, next_gain, s)
        _add(problem, next_gain, s)
    return out - worth / length * problem.lengths


@kernel
def _improve(problem: Problem, chosen: np.ndarray, passes: int) -> None:
    """Add sentences while that pays. In each pass, then try to drop or to replace each sentence in turn."""
    next_gain, alone = problem.first_gain.copy(), _worth_alone(problem)
    worth, length, left, size = 0.0, problem.base, problem.budget, 0
    for s in np.flatnonzero(chosen):
        worth += _add(problem, next_gain, s)
        length, left, size = length + problem.lengths[s], left - problem.costs[s], size + 1
    before = -np.inf
    for done in range(passes + 1):
        while size < problem.most:
            per_word = np.isfinite(left)
            s, value = _best_addition(problem, next_gain, alone, chosen, worth, length, left, per_word)
            if s >= 0 and per_word and size >= problem.fewest and value <= worth / length:
                # A budget counts words otherwise than ROUGE does, so a less dense sentence may still pay.
                s, value = _best_addition(problem, next_gain, alone, chosen, worth, length, left, False)
            if s < 0 or (size >= problem.fewest and value <= worth / length):
                break
            chosen[s] = True
            worth += _add(problem, next_gain, s)
            length, left, size = length + problem.lengths[s], left - problem.costs[s], size + 1
        if done == passes or worth / length <= before + _TIE:
            return
        before = worth / length
        for old in np.flatnonzero(chosen):
            chosen[old] = False
            worth -= _remove(problem, next_gain, old)
            length, left, size = length - problem.lengths[old], left + problem.costs[old], size - 1
            s, value = _best_addition(problem, next_gain, alone, chosen, worth, length, left, False)
            if size < problem.fewest or value > worth / length:
                chosen[s] = True
                worth += _add(problem, next_gain, s)
                length, left, size = length + problem.lengths[s], left - problem.costs[s], size + 1


@kernel
def _best_addition(
    problem: Problem,
    next_gain: np.ndarray,
    alone: np.ndarray,
    chosen: np.ndarray,
    worth: float,
    length: float,
    left: float,  # of the budget
    per_word: bool,
) -> tuple[int, float]:
    """The sentence that fits and gives the highest value, or adds the most for each word; and that value."""
    best, best_merit, best_value = -1, -np.inf, -np.inf
    held = 0.0 if per_word else worth
    for s in range(len(chosen)):
        divisor = problem.costs[s] if per_word else length + problem.lengths[s]
        if chosen[s] or problem.costs[s] > left or (held + alone[s]) / divisor <= best_merit:
            continue
        gain = _add(problem, next_gain, s)
        _remove(problem, next_gain, s)
        if (held + gain) / divisor > best_merit + _TIE:
            best, best_merit = s, (held + gain) / divisor
            best_value = (worth + gain) / (length + problem.lengths[s])
    return best, best_value


@kernel
def _branch_and_bound(problem: Problem, chosen: np.ndarray) -> None:
    """Replace `chosen` with the best summary of at most _SHORT sentences, if that is better.

    A summary beats the value v only if its worth exceeds v · (length + base). Each sentence brings at most
    its *surplus* towards that: its worth alone, less v times its length, less a price for the budget it uses.
    """
    bar = best = values(problem, np.flatnonzero(chosen).reshape(1, -1))[0]
    surplus, price = _worth_alone(problem) - bar * problem.lengths, 0.0
    if np.isfinite(problem.budget):
        price = bar * problem.base / problem.budget
        surplus -= price * problem.costs
    order = np.argsort(-surplus, kind="mergesort")
    most, next_gain = min(problem.most, _SHORT), problem.first_gain.copy()
    path, size, place = np.zeros(most, np.int64), 0, 0  # places in `order`
    worth, length, left, nodes = 0.0, problem.base, problem.budget, 0
    while nodes < _MOST_NODES:
        bound = -np.inf
        if size < most and place + max(problem.fewest - size, 1) <= len(order):
            bound = worth - bar * length + (price * left if price else 0.0)
            for ahead in range(min(most - size, len(order) - place)):
                is_needed = ahead == 0 or size + ahead < problem.fewest
                bound += surplus[order[place + ahead]] if is_needed else max(surplus[order[place + ahead]], 0)
        if bound > _TIE:
            s = order[place]
            if problem.costs[s] <= left:
                worth += _add(problem, next_gain, s)
                length, left, nodes = length + problem.lengths[s], left - problem.costs[s], nodes + 1
                path[size] = place
                size += 1
                if size >= problem.fewest and worth / length > best + _TIE:
                    best = worth / length
                    chosen[:] = False
                    for taken in range(size):
                        chosen[order[path[taken]]] = True
        elif size:
            size -= 1
            place = path[size]
            s = order[place]
            worth -= _remove(problem, next_gain, s)
            length, left = length - problem.lengths[s], left + problem.costs[s]
        else:
            return
        place += 1


@kernel
def _worth_alone(problem: Problem) -> np.ndarray:
    """What each sentence is worth in an empty summary."""
    alone, next_gain = np.empty(len(problem.starts)), problem.first_gain.copy()
    for s in range(len(alone)):
        alone[s] = _add(problem, next_gain, s)
        _remove(problem, next_gain, s)
    return alone


@kernel(inline="always")
def _add(problem: Problem, next_gain: np.ndarray, s: int) -> float:
    """Put a sentence into the summary whose state is `next_gain`, and say what it adds."""
    worth = problem.bonuses[s]
    for t in range(problem.starts[s], problem.ends[s]):
        for order in range(2):
            gram = problem.grams[t, order]
            worth += problem.gains[next_gain[gram]]
            next_gain[gram] += 1
    return worth


@kernel(inline="always")
def _remove(problem: Problem, next_gain: np.ndarray, s: int) -> float:
    """Take a sentence out of the summary whose state is `next_gain`, and say what it added."""
    worth = problem.bonuses[s]
    for t in range(problem.starts[s], problem.ends[s]):
        for order in range(2):
            gram = problem.grams[t, order]
            next_gain[gram] -= 1
            worth += problem.gains[next_gain[gram]]
    return worth
