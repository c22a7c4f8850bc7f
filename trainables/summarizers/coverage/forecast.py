"""What the model expects of one document's reference, in the form that the decoder reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainables.kernels import kernel
from trainables.length import first_copies, word_counts
from trainables.summarizers.coverage.inputs import Text
from trainables.summarizers.coverage.network import BIGRAM_LEVELS, STEM_LEVELS


@dataclass(frozen=True)
class Forecast:
    """Stems and bigrams are numbered together here, the stems first."""

    grams: np.ndarray  # [words, 2] the stem and the bigram at each word
    bounds: np.ndarray  # [sentences + 1] into `grams`
    first_gain: np.ndarray  # [grams] into the stems' gains, followed by the bigrams'
    stem_gains: np.ndarray  # [words] the chance that the reference matches the 1st, 2nd, … use of each stem
    bigram_gains: np.ndarray  # [words]
    affinity: np.ndarray  # [sentences] the chance that the oracle picks it
    reference_length: float
    costs: np.ndarray  # [sentences] words between spaces
    distinct: np.ndarray  # ascending: of each wording, the copy with the highest affinity

    @classmethod
    def of(
        cls, text: Text, stems: np.ndarray, bigrams: np.ndarray, affinity: np.ndarray, reference_length: float
    ) -> "Forecast":
        """From the probabilities that the reference reaches each level, of each stem and each bigram."""
        grams = np.stack([text.stems.at, text.bigrams.at + np.int32(len(stems))], axis=1)
        uses = np.bincount(grams.ravel(), minlength=len(stems) + len(bigrams))
        bigram_gains = gains(bigrams, np.array(BIGRAM_LEVELS), uses[len(stems) :])
        bigram_gains[: uses[len(stems)]] = 0  # a sentence's last word starts no bigram
        sentences = text.example.sentences
        return cls(
            grams=grams,
            bounds=text.example.bounds,
            first_gain=(np.cumsum(uses) - uses).astype(np.int32),
            stem_gains=gains(stems, np.array(STEM_LEVELS), uses[: len(stems)]),
            bigram_gains=bigram_gains,
            affinity=affinity,
            reference_length=reference_length,
            costs=word_counts(sentences),
            distinct=best_copies(sentences, affinity),
        )


@kernel
def gains(probabilities: np.ndarray, levels: np.ndarray, uses: np.ndarray) -> np.ndarray:
    """P(the reference holds the gram at least t times) for t = 1 … uses, gram after gram.

    It is interpolated between the levels, falls with t² past the last, and never rises with t.
    """
    out, filled = np.empty(uses.sum(), np.float32), 0
    for gram in range(len(uses)):
        level, chance = 0, 1.0
        for t in range(1, uses[gram] + 1):
            if level < len(levels) and t > levels[level]:
                level += 1
            if level == len(levels):
                estimate = probabilities[gram, -1] * (levels[-1] / t) ** 2
            elif t == levels[level]:
                estimate = probabilities[gram, level]
            else:
                way = (t - levels[level - 1]) / (levels[level] - levels[level - 1])
                estimate = (1 - way) * probabilities[gram, level - 1] + way * probabilities[gram, level]
            chance = out[filled] = min(chance, estimate)
            filled += 1
    return out


def best_copies(sentences: Sequence[str], affinity: np.ndarray) -> np.ndarray:
    """Of each wording, the copy with the highest affinity. Ascending."""
    copies = first_copies(sentences)
    if len(set(copies.tolist())) == len(copies):
        return copies
    ranking = np.argsort(-affinity, kind="stable")
    _, first = np.unique(copies[ranking], return_index=True)
    return np.sort(ranking[first])
