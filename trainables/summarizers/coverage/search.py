"""The search for the summary of highest value: greedy, then exact if it is short, then swaps."""

import numpy as np

from trainables.kernels import kernel
from trainables.summarizers.coverage.exact import SHORT, branch_and_bound
from trainables.summarizers.coverage.problem import TIE, Problem, add, remove, worth_alone

_MOST_PASSES = 3  # of swaps


def search(problem: Problem, swaps: bool = True, exact: bool = True) -> np.ndarray:
    """The sentences of the best summary found, ascending. Ablations turn `swaps` or `exact` off."""
    chosen = np.zeros(len(problem.starts), np.bool_)
    _improve(problem, chosen, 0)
    if exact and 0 < chosen.sum() <= SHORT:
        branch_and_bound(problem, chosen)
    _improve(problem, chosen, _MOST_PASSES if swaps else 0)
    return np.flatnonzero(chosen)


@kernel
def _improve(problem: Problem, chosen: np.ndarray, passes: int) -> None:
    """Add sentences while that pays. In each pass, then try to drop or to replace each sentence in turn."""
    next_gain, alone = problem.first_gain.copy(), worth_alone(problem)
    worth, length, room, size = 0.0, problem.base, problem.budget, 0
    for s in np.flatnonzero(chosen):
        worth += add(problem, next_gain, s)
        length, room, size = length + problem.lengths[s], room - problem.costs[s], size + 1
    before = -np.inf
    for done in range(passes + 1):
        while size < problem.most:
            s, value = _best_addition(
                problem, next_gain, alone, chosen, worth, length, room, np.isfinite(room)
            )
            if s >= 0 and np.isfinite(room) and size >= problem.fewest and value <= worth / length:
                # A budget counts words otherwise than ROUGE does, so a less dense sentence may still pay.
                s, value = _best_addition(problem, next_gain, alone, chosen, worth, length, room, False)
            if s < 0 or (size >= problem.fewest and value <= worth / length):
                break
            chosen[s] = True
            worth += add(problem, next_gain, s)
            length, room, size = length + problem.lengths[s], room - problem.costs[s], size + 1
        if done == passes or worth / length <= before + TIE:
            return
        before = worth / length
        for old in np.flatnonzero(chosen):
            chosen[old] = False
            worth -= remove(problem, next_gain, old)
            length, room, size = length - problem.lengths[old], room + problem.costs[old], size - 1
            s, value = _best_addition(problem, next_gain, alone, chosen, worth, length, room, False)
            if size < problem.fewest or value > worth / length:
                chosen[s] = True
                worth += add(problem, next_gain, s)
                length, room, size = length + problem.lengths[s], room - problem.costs[s], size + 1


@kernel
def _best_addition(
    problem: Problem,
    next_gain: np.ndarray,
    alone: np.ndarray,
    chosen: np.ndarray,
    worth: float,
    length: float,
    room: float,
    per_word: bool,
) -> tuple[int, float]:
    """The sentence that fits and gives the highest value, or adds the most for each word; and that value."""
    best, best_merit, best_value = -1, -np.inf, -np.inf
    held = 0.0 if per_word else worth
    for s in range(len(chosen)):
        divisor = problem.costs[s] if per_word else length + problem.lengths[s]
        if chosen[s] or problem.costs[s] > room or (held + alone[s]) / divisor <= best_merit:
            continue
        gain = add(problem, next_gain, s)
        remove(problem, next_gain, s)
        if (held + gain) / divisor > best_merit + TIE:
            best, best_merit = s, (held + gain) / divisor
            best_value = (worth + gain) / (length + problem.lengths[s])
    return best, best_value
