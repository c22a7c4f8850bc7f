"""The exact search for a short summary, by branch and bound over all of a document's sentences."""

import numpy as np

from trainables.kernels import kernel
from trainables.summarizers.coverage.problem import TIE, Problem, add, remove, values, worth_alone

SHORT = 4  # sentences
_MOST_NODES = 20_000  # the search then stops, with the best summary that it has seen


@kernel
def branch_and_bound(problem: Problem, chosen: np.ndarray) -> None:
    """Replace `chosen` with the best summary of at most SHORT sentences, if that is better.

    A summary beats the value v only if its worth exceeds v · (length + base). Each sentence brings at most
    its *surplus* towards that: its worth alone, less v times its length, less a price for the budget it uses.
    """
    bar = best = values(problem, np.flatnonzero(chosen).reshape(1, -1))[0]
    surplus, price = worth_alone(problem) - bar * problem.lengths, 0.0
    if np.isfinite(problem.budget):
        price = bar * problem.base / problem.budget
        surplus -= price * problem.costs
    order = np.argsort(-surplus, kind="mergesort")
    most, next_gain = min(problem.most, SHORT), problem.first_gain.copy()
    path, size, place = np.zeros(most, np.int64), 0, 0  # places in `order`
    worth, length, room, nodes = 0.0, problem.base, problem.budget, 0
    while nodes < _MOST_NODES:
        bound = -np.inf
        if size < most and place + max(problem.fewest - size, 1) <= len(order):
            bound = worth - bar * length + (price * room if price else 0.0)
            for ahead in range(min(most - size, len(order) - place)):
                is_needed = ahead == 0 or size + ahead < problem.fewest
                bound += surplus[order[place + ahead]] if is_needed else max(surplus[order[place + ahead]], 0)
        if bound > TIE:
            s = order[place]
            if problem.costs[s] <= room:
                worth += add(problem, next_gain, s)
                length, room, nodes = length + problem.lengths[s], room - problem.costs[s], nodes + 1
                path[size] = place
                size += 1
                if size >= problem.fewest and worth / length > best + TIE:
                    best = worth / length
                    chosen[:] = False
                    for taken in range(size):
                        chosen[order[path[taken]]] = True
        elif size:
            size -= 1
            place = path[size]
            s = order[place]
            worth -= remove(problem, next_gain, s)
            length, room = length - problem.lengths[s], room + problem.costs[s]
        else:
            return
        place += 1
