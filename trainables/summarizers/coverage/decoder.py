"""From a forecast to a summary of the length that is asked for."""

import math
from dataclasses import dataclass

import numpy as np

from trainables.corpus.example import Example
from trainables.length import Length
from trainables.rouge.objective import Objective
from trainables.summarizers.coverage.forecast import Forecast
from trainables.summarizers.coverage.problem import Problem, surpluses, values
from trainables.summarizers.coverage.search import search
from trainables.summarizers.weighing import Basis, Weighed

_IN_ORDER = 0.9  # a matched stem counts in ROUGE-1, and nearly always in ROUGE-L
_EXPECTED_STEMS = 15  # that an explanation names
_GAIN = "A sentence's gain is what it adds to the other picks: its expected matches with the reference"
_BONUS = ", and a bonus for being one that the oracle would pick"
_PRICE = ", less a price for its length. Below 0, the summary is better without it"
_UNFINISHED = "the search of so long a summary ended before it tried this swap"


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
        candidates, k, words = _with_words(forecast), length.sentences, length.words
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


def _with_words(forecast: Forecast) -> np.ndarray:
    return forecast.distinct[np.diff(forecast.bounds)[forecast.distinct] > 0]
