"""The best summary of a document: by its reference (the *oracle*), or by a model's scores for subsets.

Where a document's K-sentence subsets are few enough, all are tried. Otherwise a model gets a beam search, and
the oracle a compiled greedy search, each step of which costs one pass over the document.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from trainables.kernels import kernel
from trainables.length import MOST_PICKS, word_counts
from trainables.rouge.numbering import Numbered, Packed, packed
from trainables.rouge.objective import Terms
from trainables.rouge.scorer import reward_bounds, rewards
from trainables.rouge.scores import COUNTS
from trainables.rouge.tables import Tables, keep_best, popcount, reference_tables, weighted_sums

SHORTLIST = 100  # sentences that a search of a longer document keeps
_EXHAUSTIVE_LIMIT = 200_000  # subsets; above the 161,700 triplets of 100 sentences
_SUBSETS_A_SENTENCE = 100  # that the oracle may try in a long document, so that its cost stays linear
_BEAM_WIDTH = 256  # for summaries of up to four sentences
_SWAP_ROUNDS = 8  # at most; two or three are usual
_SUBSETS_TIE = 1e-12  # two subsets whose scores differ by less are equally good
_GREEDY_TIE = 1e-9  # the same in the greedy searches, whose scores run from 0 to 300
_BERTSUM_TERMS = (1.0, 1.0, 0.0, 1.0)  # ROUGE-1 and ROUGE-2 F1

SubsetScorer = Callable[[np.ndarray], np.ndarray]  # [subsets, size] ascending indices -> [subsets]


def oracle(example: Numbered, k: int) -> np.ndarray:
    """The min(k, n) sentences with the highest reward, ascending.

    Where `oracle_is_exact` is false, they are found greedily and then swapped one at a time for better ones.
    That summary may fall short of the best, but never of the lead.

    Args:
        example: A document of n sentences, with its reference.
        k: How many sentences to pick.
    """
    if oracle_is_exact(len(example), k) or example.objective.words:  # the greedy search knows no budget
        return best_subset(len(example), k, functools.partial(reward_bounds, example))
    return _greedy(example, k, example.objective.terms(), fixed=True)


def oracle_is_exact(n: int, k: int) -> bool:
    """Whether the oracle tries every subset of k out of n sentences."""
    return is_exhaustive(n, k) and (n <= SHORTLIST or math.comb(n, min(k, n)) <= _SUBSETS_A_SENTENCE * n)


def free_oracle(example: Numbered, most: int = MOST_PICKS) -> np.ndarray:
    """The oracle at its own length: add the sentence that most raises the reward, until none does.

    Under recall, it is the best summary that `_budget_search` finds within the word budget.

    Args:
        example: A document with its reference.
        most: A cap on the number of sentences.
    """
    objective = example.objective
    if objective.words is None:
        return _greedy(example, most, objective.terms(), fixed=False)
    costs = word_counts(example.sentences)
    budget = min(objective.words, int(costs.sum()))
    chosen = _budget_search(packed(example), most, objective.terms(), costs, budget)
    return np.flatnonzero(chosen).astype(np.int16)


def greedy_oracle(example: Numbered, k: int) -> list[int]:
    """BertSum's labels: add the sentence that most raises ROUGE-1 + ROUGE-2, until none does.

    Another objective takes the place of that sum, and under recall its budget takes the place of `k`.
    """
    if example.objective.is_default:
        return _greedy(example, k, _BERTSUM_TERMS, fixed=False).tolist()
    return free_oracle(example, MOST_PICKS if example.objective.words else k).tolist()


def candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every k-sentence summary and its reward. If too many, the oracle's and those one swap from it."""
    n = len(example)
    subsets = all_subsets(n, k) if is_exhaustive(n, k) else _neighbours(oracle(example, k), n)
    return subsets, rewards(example, subsets)


def ranked_candidates(example: Numbered, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The summaries and rewards of `candidates`, best first."""
    subsets, scores = candidates(example, k)
    order = np.argsort(-scores, kind="stable")
    return subsets[order], scores[order]


def _greedy(example: Numbered, k: int, terms: Terms, fixed: bool) -> np.ndarray:
    chosen = greedy_search(packed(example), min(k, len(example)), terms, fixed)
    return np.flatnonzero(chosen).astype(np.int16)


def _neighbours(subset: np.ndarray, n: int) -> np.ndarray:
    """The subset itself, and every one that differs from it in one sentence."""
    others = np.setdiff1d(np.arange(n), subset)
    swapped = np.tile(subset, (len(subset), len(others), 1))
    for place in range(len(subset)):
        swapped[place, :, place] = others
    return np.vstack([subset, np.sort(swapped.reshape(-1, len(subset)), axis=1)])


def is_exhaustive(n: int, k: int) -> bool:
    """Whether the subsets of k out of n sentences are few enough to be listed."""
    return math.comb(n, min(k, n)) <= _EXHAUSTIVE_LIMIT


def shortlist_size(k: int) -> int:
    """How many of a long document's sentences are considered for a summary of k."""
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


def best_subset(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """The subset with the highest score, exactly if `is_exhaustive`. Ties go to the lowest indices.

    Args:
        n: The sentences of the document.
        k: The sentences of a subset.
        score: Is called with many subsets at once.
    """
    if is_exhaustive(n, k):
        subsets = all_subsets(n, k)
    else:  # a beam search among the lead and the sentences that score best alone
        best_alone = np.argsort(-score(all_subsets(n, 1)), kind="stable")[: shortlist_size(k)]
        kept = np.union1d(np.arange(k), best_alone).astype(np.int16)
        subsets = kept[_beam(len(kept), k, lambda among_kept: score(kept[among_kept]))]
    scores = score(subsets)
    return subsets[np.argmax(scores >= scores.max() - _SUBSETS_TIE)]


def _beam(n: int, k: int, score: SubsetScorer) -> np.ndarray:
    """Grow subsets a sentence at a time. The lead always stays in the beam, so no result is below it."""
    subsets = all_subsets(n, 1)
    width = min(_BEAM_WIDTH, max(1, _BEAM_WIDTH * 4**3 // k**3))  # a subset in the beam costs about n · k³
    for size in range(1, k):
        best = subsets[np.argsort(-score(subsets), kind="stable")[:width]]
        beam = np.vstack([np.arange(size), best])
        grown = np.sort(np.column_stack([beam.repeat(n, axis=0), np.tile(np.arange(n), len(beam))]), axis=1)
        subsets = np.unique(grown[(np.diff(grown, axis=1) > 0).all(axis=1)], axis=0).astype(np.int16)
    return subsets


@kernel
def greedy_search(document: Packed, k: int, terms: Terms, fixed: bool) -> np.ndarray:
    """A mask of the sentences found. k is at most the number of sentences.

    The score is the `weighted_sum` with these `terms`. If the length is `fixed`, the search takes k
    sentences and improves them by swaps. Otherwise it stops at k, or sooner if no sentence raises the score.
    """
    tables = reference_tables(document)
    chosen, score = np.zeros(len(tables[0].lengths), np.bool_), 0.0
    for _ in range(k):
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised <= score and not fixed:
            break
        chosen[sentence], score = True, raised
    if not fixed:
        return chosen
    score = _swap(tables, chosen, score, terms)
    lead = np.zeros(len(chosen), np.bool_)
    lead[:k] = True
    lead_score = _scores(tables, lead, terms)[0]
    if lead_score < score:
        return chosen
    _swap(tables, lead, lead_score, terms)
    return lead


@kernel
def _budget_search(document: Packed, most: int, terms: Terms, costs: np.ndarray, budget: int) -> np.ndarray:
    """A mask of at most `most` sentences whose `costs` fit the budget.

    It is the better of two greedy searches: by what a sentence adds for each word, and by what it adds.
    """
    tables = reference_tables(document)
    best, highest = np.zeros(len(costs), np.bool_), 0.0
    for per_word in (True, False):
        chosen, score, left = np.zeros(len(costs), np.bool_), 0.0, budget
        for _ in range(most):
            scores, sentence, best_merit = _scores(tables, chosen, terms), -1, _GREEDY_TIE
            for s in range(len(chosen)):
                merit = (scores[s] - score) / (max(costs[s], 1) if per_word else 1)
                if merit > best_merit and costs[s] <= left:
                    sentence, best_merit = s, merit
            if sentence < 0:
                break
            chosen[sentence], score, left = True, scores[sentence], left - costs[sentence]
        if score > highest:
            best, highest = chosen, score
    return best


@kernel
def _swap(tables: list[Tables], chosen: np.ndarray, score: float, terms: Terms) -> float:
    """Replace each chosen sentence in turn with the best for its place, until no swap raises the score."""
    places, settled = np.flatnonzero(chosen), 0
    for step in range(_SWAP_ROUNDS * len(places)):
        place = step % len(places)
        chosen[places[place]] = False
        sentence, raised = _best_addition(tables, chosen, terms)
        if raised > score + _GREEDY_TIE:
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
        _count_additions(tables[r], chosen, counts)
        keep_best(best, counts, r == 0)
    return weighted_sums(best, terms)


@kernel
def _count_additions(tables: Tables, chosen: np.ndarray, out: np.ndarray) -> None:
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
                covered = 0
                for block in range(len(union)):
                    covered += popcount((union[block] | lcs[s, block]) & places[gram, block])
                out[s, 2] += min(covered, quota[gram] - left[gram] + added[gram]) - on_lcs[gram]
            added[gram] = 0


@kernel
def _summary(tables: Tables, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The state of the summary `chosen`.

    Returns:
        Each gram's unmatched occurrences in the reference (below 0 if the summary has more), the summary's
        LCS words, its next sentence after each of the document's, and its length.
    """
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
