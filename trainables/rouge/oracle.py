"""JOINED: The match counts of a summary with each further sentence, in one pass over the document.

Greedy searches for the best summary. A step costs one pass over the document.

Searching the K-sentence subsets of a document, for the oracle and for models that score subsets.

Summaries chosen with the reference in hand, by the example's objective.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from trainables.kernels import kernel
from trainables.length import MOST_PICKS, word_counts
from trainables.rouge.numbering import Numbered, packed
from trainables.rouge.objective import Terms
from trainables.rouge.scorer import reward_bounds, rewards
from trainables.rouge.scores import COUNTS
from trainables.rouge.tables import Tables, keep_best, popcount, reference_tables, weighted_sums


@kernel
def count_additions(tables: Tables, chosen: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, [sentences, 5], for the sentences under the mask `chosen` together with each other one.

    The row of a sentence that is chosen already holds the counts of the summary as it is.
    """
    lengths, reference_length, shared, quota = tables[:4]
    matches, match_bounds, edges, bigram_gram, lcs, places = tables[7:13]
    left, union, following, length = _summary(tables, chosen)
    on_lcs = np.zeros(shared, np.int64)  # per word, the summary's matches for ROUGE-L
    words = bigrams = common = 0
    for gram in range(len(quota)):
        matched = quota[gram] - max(left[gram], 0)
        if gram >= shared:
            bigrams += matched
            continue
        for block in range(len(union)):
            on_lcs[gram] += popcount(union[block] & places[gram, block])
        on_lcs[gram] = min(on_lcs[gram], matched)
        words += matched
        common += on_lcs[gram]

    added = np.zeros(len(quota), np.int64)  # by the sentence in hand
    previous = -1
    for s in range(len(lengths)):
        out[s, 0], out[s, 1], out[s, 2] = words, bigrams, common
        out[s, 3], out[s, 4] = length, reference_length
        if not lengths[s]:
            continue
        if chosen[s]:
            previous = s
            continue
        out[s, 3] += lengths[s]
        for m in range(match_bounds[s], match_bounds[s + 1]):
            gram = matches[m]
            out[s, int(gram >= shared)] += added[gram] < left[gram]
            added[gram] += 1

        # Between two sentences, it makes a bigram with each, and parts the bigram that they made.
        before, after = edges[previous, 1], edges[following[s], 0]
        joins = (bigram_gram[before, edges[s, 0]], bigram_gram[edges[s, 1], after])
        for gram in joins:
            if gram >= 0:
                out[s, 1] += added[gram] < left[gram]
                added[gram] += 1
        parted = bigram_gram[before, after]
        if parted >= 0:
            out[s, 1] -= added[parted] <= left[parted]
        for gram in joins:
            if gram >= 0:
                added[gram] = 0

        for m in range(match_bounds[s], match_bounds[s + 1]):
            gram = matches[m]
            if gram < shared and added[gram] and on_lcs[gram] < quota[gram]:
                reached = 0
                for block in range(len(union)):
                    reached += popcount((union[block] | lcs[s, block]) & places[gram, block])
                out[s, 2] += min(reached, quota[gram] - left[gram] + added[gram]) - on_lcs[gram]
            added[gram] = 0


@kernel
def _summary(tables: Tables, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """What is left of each quota (below 0 if overdrawn), the LCS words, what follows where, the length."""
    lengths, _, _, quota = tables[:4]
    matches, match_bounds, edges, bigram_gram, lcs = tables[7:12]
    left, union = quota.copy(), np.zeros(lcs.shape[1], np.uint64)
    following = np.empty(len(lengths), np.int64)  # the summary's next sentence that has words, or -1
    length, later = 0, -1
    for s in range(len(lengths) - 1, -1, -1):
        following[s] = later
        if chosen[s] and lengths[s]:
            for m in range(match_bounds[s], match_bounds[s + 1]):
                left[matches[m]] -= 1
            join = bigram_gram[edges[s, 1], edges[later, 0]]
            if join >= 0:
                left[join] -= 1
            for block in range(len(union)):
                union[block] |= lcs[s, block]
            length, later = length + lengths[s], s
    return left, union, following, length


_ROUNDS = 8  # of swaps, at most; two or three are usual
_TIE = 1e-9


@kernel
def greedy_search(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    k: int,
    terms: Terms,
    fixed: bool,
) -> np.ndarray:
    """A mask of the sentences found. The first arguments are what `packed` gives, and k is at most n.

    The score is the `weighted_sum` with these `terms`. If the length is `fixed`, the search takes k
    sentences and improves them by swaps. Otherwise it stops at k, or sooner if no sentence raises the score.
    """
    tables = reference_tables(words, bounds, references, ends, lcs)
    chosen, score = np.zeros(len(lcs), np.bool_), 0.0
    for _ in range(k):
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised <= score and not fixed:
            break
        chosen[sentence], score = True, raised
    if not fixed:
        return chosen
    score = _swap(tables, chosen, score, terms)
    lead = np.zeros(len(lcs), np.bool_)
    lead[:k] = True
    lead_score = _scores(tables, lead, terms)[0]
    if lead_score < score:
        return chosen
    _swap(tables, lead, lead_score, terms)
    return lead


@kernel
def budget_search(
    words: np.ndarray,
    bounds: np.ndarray,
    references: np.ndarray,
    ends: np.ndarray,
    lcs: np.ndarray,
    most: int,
    terms: Terms,
    costs: np.ndarray,
    budget: int,
) -> np.ndarray:
    """A mask of at most `most` sentences whose `costs` fit the budget.

    It is the better of two greedy searches: by what a sentence adds for each word, and by what it adds.
    """
    tables = reference_tables(words, bounds, references, ends, lcs)
    best, highest = np.zeros(len(lcs), np.bool_), 0.0
    for per_word in (True, False):
        chosen, score, room = np.zeros(len(lcs), np.bool_), 0.0, budget
        for _ in range(most):
            scores, sentence, best_merit = _scores(tables, chosen, terms), -1, _TIE
            for s in range(len(chosen)):
                merit = (scores[s] - score) / (max(costs[s], 1) if per_word else 1)
                if merit > best_merit and costs[s] <= room:
                    sentence, best_merit = s, merit
            if sentence < 0:
                break
            chosen[sentence], score, room = True, scores[sentence], room - costs[sentence]
        if score > highest:
            best, highest = chosen, score
    return best


@kernel
def _swap(tables: list[Tables], chosen: np.ndarray, score: float, terms: Terms) -> float:
    """Give each place in turn to the sentence that is best there, until none changes hands."""
    places, settled = np.flatnonzero(chosen), 0
    for step in range(_ROUNDS * len(places)):
        place = step % len(places)
        chosen[places[place]] = False
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised > score + _TIE:
            places[place], score, settled = sentence, raised, 0
        chosen[places[place]] = True
        settled += 1
        if settled == len(places):
            break
    return score


@kernel
def _best_addition(tables: list[Tables], chosen: np.ndarray, terms: Terms) -> tuple[int, float]:
    """The sentence to add, the first of equals, and the score with it."""
    best, highest = -1, -1.0
    for s, score in enumerate(_scores(tables, chosen, terms)):
        if score > highest and not chosen[s]:
            best, highest = s, score
    return best, highest


@kernel
def _scores(tables: list[Tables], chosen: np.ndarray, terms: Terms) -> np.ndarray:
    """[sentences] the score of the chosen sentences together with each one."""
    best, counts = np.empty((len(chosen), COUNTS), np.int32), np.empty((len(chosen), 5), np.int32)
    for r in range(len(tables)):
        count_additions(tables[r], chosen, counts)
        keep_best(best, counts, r == 0)
    return weighted_sums(best, terms)


EXHAUSTIVE_LIMIT = 200_000  # above the 161,700 triplets of 100 sentences
SHORTLIST = 100  # sentences that a search of a longer document keeps
BEAM_WIDTH = 256  # for summaries of up to four sentences
_SUBSETS_TIE = 1e-12

SubsetScorer = Callable[[np.ndarray], np.ndarray]  # [subsets, size] ascending indices -> [subsets]


def is_exhaustive(n: int, k: int) -> bool:
    return math.comb(n, min(k, n)) <= EXHAUSTIVE_LIMIT


def shortlist_size(k: int) -> int:
    return max(SHORTLIST, 2 * k)


@functools.lru_cache(maxsize=256)
def all_subsets(n: int, k: int) -> np.ndarray:
    """Every subset of min(k, n) sentences, in lexicographic order. Shared: do not write to it."""
    k = min(k, n)
    flat = itertools.chain.from_iterable(itertools.combinations(range(n), k))
    return np.fromiter(flat, np.int16, math.comb(n, k) * k).reshape(math.comb(n, k), k)


def random_subsets(n: int, k: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` uniform draws, with replacement, from the subsets of min(k, n) sentences."""
    return np.sort(rng.random((count, n)).argsort(axis=1)[:, :k], axis=1).astype(np.int16)


def scored_subsets(n: int, k: int, score: SubsetScorer) -> tuple[np.ndarray, np.ndarray]:
    """All subsets where that is affordable, else those that a beam search ends on; and their scores."""
    if is_exhaustive(n, k):
        subsets = all_subsets(n, k)
    else:
        kept = _shortlist(n, k, score)
        subsets = kept[_beam(len(kept), k, lambda among_kept: score(kept[among_kept]))]
    return subsets, score(subsets)


def best_subset(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """Ties go to the lowest indices."""
    subsets, scores = scored_subsets(n, k, score)
    return subsets[np.argmax(scores >= scores.max() - _SUBSETS_TIE)]


def _shortlist(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """The lead, and the sentences that score best alone."""
    best = np.argsort(-score(all_subsets(n, 1)), kind="stable")[: shortlist_size(k)]
    return np.union1d(np.arange(k), best).astype(np.int16)


def _beam(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """Grow subsets a sentence at a time. The lead always stays in the beam, so no result is below it."""
    subsets = all_subsets(n, 1)
    width = min(BEAM_WIDTH, max(1, BEAM_WIDTH * 4**3 // k**3))  # each subset in the beam costs about n · k³
    for size in range(1, k):
        best = subsets[np.argsort(-score(subsets), kind="stable")[:width]]
        beam = np.vstack([np.arange(size), best])
        grown = np.sort(np.column_stack([beam.repeat(n, axis=0), np.tile(np.arange(n), len(beam))]), axis=1)
        subsets = np.unique(grown[(np.diff(grown, axis=1) > 0).all(axis=1)], axis=0).astype(np.int16)
    return subsets


_SUBSETS_A_SENTENCE = 100  # that the oracle may try in a long document, so that its cost stays linear
_BERTSUM_TERMS = (1.0, 1.0, 0.0, 1.0)  # ROUGE-1 and ROUGE-2 F1


def oracle_is_exact(n: int, k: int) -> bool:
    """Whether the oracle tries every subset of k out of n sentences."""
    return is_exhaustive(n, k) and (n <= SHORTLIST or math.comb(n, min(k, n)) <= _SUBSETS_A_SENTENCE * n)


def oracle(example: Numbered, k: int) -> np.ndarray:
    """The min(k, n) sentences with the highest reward, ascending.

    Where `oracle_is_exact` is false, they are found greedily and then swapped one at a time for better ones.
    That summary may fall short of the best, but never of the lead.
    """
    if oracle_is_exact(len(example), k) or example.objective.words:  # the greedy search knows no budget
        return best_subset(len(example), k, functools.partial(reward_bounds, example))
    return _greedy(example, k, example.objective.terms(), fixed=True)


def free_oracle(example: Numbered, most: int = MOST_PICKS) -> np.ndarray:
    """The oracle at its own length: add the sentence that most raises the reward, until none does.

    Under recall, it is the best summary that `budget_search` finds within the word budget.
    """
    objective = example.objective
    if objective.words is None:
        return _greedy(example, most, objective.terms(), fixed=False)
    costs = word_counts(example.sentences)
    budget = min(objective.words, int(costs.sum()))
    chosen = budget_search(*packed(example), most, objective.terms(), costs, budget)
    return np.flatnonzero(chosen).astype(np.int16)


def greedy_oracle(example: Numbered, k: int) -> list[int]:
    """BertSum's labels: add the sentence that most raises ROUGE-1 + ROUGE-2, until none does.

    Another objective takes the place of that sum, and under recall its budget takes the place of `k`.
    """
    if example.objective.is_default:
        return _greedy(example, k, _BERTSUM_TERMS, fixed=False).tolist()
    return free_oracle(example, MOST_PICKS if example.objective.words else k).tolist()


def candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every k-sentence summary and its reward. Where they are too many: the oracle's, and its neighbours."""
    n = len(example)
    subsets = all_subsets(n, k) if is_exhaustive(n, k) else _neighbours(oracle(example, k), n)
    return subsets, rewards(example, subsets)


def ranked_candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, best first."""
    subsets, scores = candidates(example, k)
    order = np.argsort(-scores, kind="stable")
    return subsets[order], scores[order]


def _greedy(example: Numbered, k: int, terms: Terms, fixed: bool) -> np.ndarray:
    chosen = greedy_search(*packed(example), min(k, len(example)), terms, fixed)
    return np.flatnonzero(chosen).astype(np.int16)


def _neighbours(subset: np.ndarray, n: int) -> np.ndarray:
    """The subset itself, and every one that differs from it in one sentence."""
    others = np.setdiff1d(np.arange(n), subset)
    swapped = np.tile(subset, (len(subset), len(others), 1))
    for place in range(len(subset)):
        swapped[place, :, place] = others
    return np.vstack([subset, np.sort(swapped.reshape(-1, len(subset)), axis=1)])
