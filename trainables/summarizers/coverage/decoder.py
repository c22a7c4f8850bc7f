"""From a forecast of a document's reference to a summary, and tuning that step on validation documents."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trainables.corpus.example import Example
from trainables.kernels import kernel
from trainables.length import Length, first_copies, word_counts
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.scorer import summary_reward
from trainables.summarizers.coverage.inputs import GramDocument
from trainables.summarizers.coverage.network import BIGRAM_LEVELS, STEM_LEVELS
from trainables.summarizers.coverage.search import Problem, search, surpluses, values
from trainables.summarizers.weighing import Basis, Weighed

_IN_ORDER = 0.9  # a matched stem counts in ROUGE-1, and nearly always in ROUGE-L

# The values that `calibrate` tries.
_SCALES = (0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.6, 2.0, 2.6, 3.5)
_CHOICES = {
    "scale": _SCALES,
    "fixed_scale": _SCALES,
    "alpha": (0.0, 1.0, 3.0, 6.0, 12.0, 24.0),
    "bigram_weight": (0.5, 1.0, 2.0, 4.0),
}
# Stems foretell bigrams, and bigrams stems, so one that the objective ignores may still deserve a weight.
_CHOICES_FOR_ANY_OBJECTIVE = _CHOICES | {
    "bigram_weight": (0.0, 0.5, 1.0, 2.0, 4.0, 8.0),
    "stem_weight": (0.0, 0.2, 0.5, 1.0, 2.0, 4.0),
}


# What an explanation says.
_EXPECTED_STEMS = 15
_GAIN = "A sentence's gain is what it adds to the other picks: its expected matches with the reference"
_BONUS = ", and a bonus for being one that the oracle would pick"
_PRICE = ", less a price for its length. Below 0, the summary is better without it"
_UNFINISHED = "the search of so long a summary ended before it tried this swap"


@dataclass(frozen=True)
class Forecast:
    """What the model expects of one document's reference. Its grams are the stems, and then the bigrams."""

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
        cls,
        text: GramDocument,
        stems: np.ndarray,
        bigrams: np.ndarray,
        affinity: np.ndarray,
        reference_length: float,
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


@dataclass(frozen=True)
class Decoder:
    """Picks the sentences with the highest expected ROUGE.

    Attributes:
        scale: Multiplies the predicted length of the reference, where the length is free.
            A larger scale gives longer summaries.
        fixed_scale: The same, where the number of sentences is given. A larger one favours longer sentences.
        alpha: The matches that a sentence of affinity 1 is worth, beyond its own.
        bigram_weight: What a matched bigram is worth.
        stem_weight: What a matched stem is worth.
    """

    scale: float = 1.0
    fixed_scale: float = 1.0
    alpha: float = 3.0
    bigram_weight: float = 1.0
    stem_weight: float = 1 + _IN_ORDER

    @classmethod
    def for_objective(cls, objective: Objective) -> "Decoder":
        """The decoder that values stems and bigrams as `objective` does, before any calibration."""
        rouge1, rouge2, rouge_l, _ = objective.terms()
        return cls(stem_weight=rouge1 + _IN_ORDER * rouge_l, bigram_weight=rouge2)

    def decode(self, forecast: Forecast, length: Length, fills_budget: bool = False) -> np.ndarray:
        """The summary's sentences, ascending. No two have the same wording.

        Args:
            forecast: Of one document.
            length: A word budget changes only a summary that would exceed it.
            fills_budget: Whether a budget is to be spent instead, as recall wants.
        """
        return self._solve(forecast, length, fills_budget)[0]

    def weigh(
        self, example: Example, forecast: Forecast, length: Length, fills_budget: bool, tokenizer: str
    ) -> Weighed:
        """The summary of `decode`, with every sentence's gain and the stems that are most expected."""
        picked, problem = self._solve(forecast, length, fills_budget)
        is_priced, read = not fills_budget or problem.lengths.any(), len(forecast.affinity)
        if len(problem.starts) < read:  # copies and punctuation are no candidates
            whole = self._problem(forecast, np.arange(read), 1.0)
            problem = whole._replace(base=problem.base, lengths=whole.lengths * is_priced)
        # Stem 0 stands for none. The others are numbered as the example's words are, but from 1.
        chances = forecast.stem_gains[forecast.first_gain[1 : forecast.grams[:, 0].max(initial=0) + 1]]
        top = np.argsort(-chances)[:_EXPECTED_STEMS]
        stems = list(zip(example.stems[top].tolist(), chances[top].tolist(), strict=True))
        meaning = f"{_GAIN}{_BONUS if self.alpha else ''}{_PRICE if is_priced else ''}."
        basis = Basis("Gain", meaning, _UNFINISHED, stems, tokenizer)
        return Weighed(picked, surpluses(problem, picked), basis)

    def values(self, forecast: Forecast, subsets: np.ndarray) -> np.ndarray:
        """The value of each row of sentences. It is 0 for a row with one that the encoder did not read."""
        read = len(forecast.affinity)
        problem = self._problem(forecast, np.arange(read), self.fixed_scale)
        is_read, out = (subsets < read).all(axis=1), np.zeros(len(subsets))
        out[is_read] = values(problem, subsets[is_read].astype(np.int64))
        return out

    def _solve(self, forecast: Forecast, length: Length, fills_budget: bool) -> tuple[np.ndarray, Problem]:
        """The summary, and the problem that it solves."""
        k, words = length.sentences, length.words
        candidates = forecast.distinct[np.diff(forecast.bounds)[forecast.distinct] > 0]  # those with words
        problem = self._problem(forecast, candidates, self.scale if k is None else self.fixed_scale)
        if k is not None or words is None or not fills_budget:
            if len(candidates) <= (k or 0):  # only then is a sentence of punctuation picked
                others = np.setdiff1d(forecast.distinct, candidates)
                picked = np.union1d(candidates, others[: (k or 1) - len(candidates)])
            else:
                picked = candidates[search(problem if k is None else problem._replace(fewest=k, most=k))]
            if words is None or forecast.costs[picked].sum() <= words:
                return picked, problem
        problem = problem._replace(budget=float(words), most=k or len(candidates))
        if fills_budget:  # the length is taken as spent, so the most expected matches win
            problem = problem._replace(lengths=np.zeros(len(candidates)), base=1.0)
        return candidates[search(problem)], problem

    def _problem(self, forecast: Forecast, candidates: np.ndarray, scale: float) -> Problem:
        starts, ends = forecast.bounds[candidates], forecast.bounds[candidates + 1]
        gains = [self.stem_weight * forecast.stem_gains, self.bigram_weight * forecast.bigram_gains]
        return Problem(
            grams=forecast.grams,
            starts=starts,
            ends=ends,
            first_gain=forecast.first_gain,
            gains=np.concatenate(gains),
            bonuses=self.alpha * forecast.affinity[candidates].astype(np.float64),
            lengths=(ends - starts).astype(np.float64),
            base=scale * forecast.reference_length,
            costs=forecast.costs[candidates].astype(np.float64),
            budget=math.inf,
            fewest=1,
            most=len(candidates),
        )


def calibrate(examples: Sequence[Example], forecasts: Sequence[Forecast], length: Length) -> Decoder:
    """The decoder that does best at `length`, by the examples' objective.

    Its `scale` suits free lengths, whatever `length` is. It is chosen by F1, since recall needs a budget.
    """
    objective = examples[0].objective if examples else MEAN_ROUGE
    steps = _CHOICES if objective.is_default else _CHOICES_FOR_ANY_OBJECTIVE
    by_f1 = [replace(example, objective=Objective(objective.weights)) for example in examples]

    @functools.cache
    def score(decoder: Decoder, length: Length) -> float:
        picks = (decoder.decode(forecast, length, objective.measure == "recall") for forecast in forecasts)
        judged = examples if length.words else by_f1
        return sum(map(summary_reward, judged, picks))

    def tune(decoder: Decoder, name: str, length: Length) -> Decoder:
        """Walk from the present value in steps, for as long as the score rises."""
        values = sorted({*steps[name], getattr(decoder, name)})
        choices = [replace(decoder, **{name: value}) for value in values]
        at = choices.index(decoder)
        for step in (1, -1):
            while 0 <= at + step < len(choices):
                if score(choices[at + step], length) <= score(choices[at], length):
                    break
                at += step
        return choices[at]

    decoder = tune(Decoder.for_objective(objective), "scale", Length())
    for name in tuning_order(length, objective):
        decoder = tune(decoder, name, length)
    return decoder


def tuning_order(length: Length, objective: Objective) -> list[str]:
    """The settings that `calibrate` tunes at `length`, in turn, after the `scale` for free lengths."""
    scale = "scale" if length.sentences is None else "fixed_scale"
    weights = ["bigram_weight"] if objective.is_default else ["bigram_weight", "stem_weight"]
    return [scale, "alpha", *weights, scale]
