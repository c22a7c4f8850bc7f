"""LexRank (Erkan and Radev, 2004): a sentence is central if it resembles many central sentences.

Two sentences are linked if the cosine of their tf-idf vectors exceeds a threshold, and a sentence's score is
its PageRank in that graph. The idf is counted over the document's own sentences, so there is nothing to train
and no list of stop words. The links take a byte for each pair of sentences: 25 MB for the longest document.
"""

import numpy as np

from trainables.corpus.example import Example
from trainables.kernels import kernel

THRESHOLD = 0.1
DAMPING = 0.85
_TOLERANCE = 1e-5  # of the mean change in a score


def centrality(example: Example) -> np.ndarray:
    """Each sentence's PageRank, scaled so that 1 is the average.

    Args:
        example: The document. Its reference is not read.
    """
    count = len(example)
    owners = np.repeat(np.arange(count), np.diff(example.bounds))
    pairs, frequencies = np.unique(example.words.astype(np.int64) * count + owners, return_counts=True)
    words, sentences = np.divmod(pairs, count)
    holders = np.bincount(words)  # how many sentences have each word
    tf_idf = frequencies * np.log(count / (1 + holders[words]))
    norms = np.sqrt(np.bincount(sentences, tf_idf**2, count))
    weights = tf_idf / np.where(norms > 0, norms, 1)[sentences]
    starts, by_sentence = np.append(0, holders.cumsum()), np.argsort(sentences, kind="stable")
    links = _links(count, words, sentences, weights, starts, by_sentence)
    return _page_rank(links).round(6)  # so that equals are equal on every processor


@kernel
def _links(
    count: int,
    words: np.ndarray,
    sentences: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    by_sentence: np.ndarray,
) -> np.ndarray:
    """[count, count] uint8, from an inverted index in which word w has the entries from `starts[w]` on."""
    links, place = np.zeros((count, count), np.uint8), 0
    for sentence in range(count):
        cosines = np.zeros(count)
        while place < len(by_sentence) and sentences[by_sentence[place]] == sentence:
            own = by_sentence[place]
            for other in range(starts[words[own]], starts[words[own] + 1]):
                cosines[sentences[other]] += weights[own] * weights[other]
            place += 1
        for other in range(count):
            links[sentence, other] = cosines[other] > THRESHOLD
    return links


@kernel
def _page_rank(links: np.ndarray) -> np.ndarray:
    """By the power method. A sentence that has no word has no link, and ends with the least score."""
    count = len(links)
    degrees, scores, change = links.sum(axis=1), np.ones(count), 1.0
    while change > _TOLERANCE:
        following = np.full(count, 1 - DAMPING)
        for sentence in range(count):
            share = DAMPING * scores[sentence] / max(float(degrees[sentence]), 1.0)
            for other in range(count):
                following[other] += share * links[sentence, other]
        change = np.abs(following - scores).sum() / max(count, 1)
        scores = following
    return scores
