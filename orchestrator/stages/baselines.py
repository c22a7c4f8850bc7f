"""The systems that need no training: the lead, the best Lead-k, LexRank, a random pick and the oracle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orchestrator.stages.context import StudyContext
from trainables.corpus.example import Example
from trainables.corpus.preparation import lead_k_curve
from trainables.corpus.split import Split, score_picks
from trainables.inference.pickers import LexRankPicker, baseline_pick
from trainables.length import MOST_PICKS, Length, word_counts
from trainables.rouge.oracle import free_oracle
from trainables.rouge.scorer import rewards
from trainables.training.outputs import Outputs

LEAD_K, LEXRANK = "lead_k", "lexrank"  # a study may take either name for a system of its own
ORACLES = ("oracle_classifier", "oracle")
_USUAL_LEAD = 3  # sentences of `lead` in a study that names no length
_LEAD_K_PATIENCE = 3  # lengths in a row that do no better, after which a metric is asked about no longer lead


@dataclass(frozen=True)
class Baselines:
    """The baselines at the length that a study asks for."""

    asked: Length  # by the study
    sentences: int  # the corpus's K, which stands in where the study names no length
    seed: int

    @classmethod
    def of(cls, context: StudyContext) -> "Baselines":
        return cls(context.study.length, context.corpus().sentences, context.study.seed)

    @property
    def lead_length(self) -> Length:
        return self.asked.or_sentences(_USUAL_LEAD)

    def outputs(self, split: Split, lead_k: int | None) -> dict[str, Outputs]:
        """The summaries of the leads and the random pick, by system, in the order of the report."""
        outputs = {"lead": _lead(split, self.lead_length)}
        if lead_k:
            outputs[LEAD_K] = _lead(split, Length(lead_k, self.asked.words))
        length = self.asked.or_sentences(self.sentences)
        outputs["random"] = _scored(
            split, lambda example: baseline_pick("random", example, length, self.seed)
        )
        return outputs

    def lexrank(self, split: Split) -> Outputs:
        picker = LexRankPicker(self.sentences)
        return _scored(split, lambda e: np.array(picker.summarize([e], self.asked)[0].indices, np.int64))

    def routed_lead(self, split: Split) -> Outputs:
        """What LeadClassifySum gives a document that it sends to the lead."""
        return _lead(split, self.asked.or_sentences(self.sentences))

    def oracle(self, split: Split) -> Outputs:
        """The best summaries, whose length is as free as that of the models."""
        if self.asked.words:
            return _scored(split, lambda example: oracle_within(example, self.asked))
        best = split.oracle
        if self.asked.sentences is None:
            free = _scored(split, free_oracle).scores
            best = free.where(free.mean > best.mean, best)
        return Outputs.of(best)

    def choose_lead_k(self, validation: Split) -> int:
        """The k whose Lead-k scores best; of equals, the least."""
        if self.asked.words is None:
            return 1 + int(np.argmax(lead_k_curve(validation, MOST_PICKS)))
        totals = np.zeros(self.asked.sentences or MOST_PICKS)
        for example in validation:
            longest = baseline_pick("lead", example, Length(len(totals), self.asked.words))
            if scores := [rewards(example, longest[None, : k + 1])[0] for k in range(len(longest))]:
                totals += np.pad(scores, (0, len(totals) - len(scores)), mode="edge")
        return 1 + int(np.argmax(totals))

    def lead_k_scores(self, validation: Split, add_metric: Callable[[Outputs], Outputs]) -> list[float]:
        """A metric's mean for Lead-1, Lead-2 and so on. It may be slow, so they end soon after the best."""
        scores: list[float] = []
        for k in range(1, 1 + ((self.asked.words and self.asked.sentences) or MOST_PICKS)):
            scores.append(
                float(add_metric(_lead(validation, Length(k, self.asked.words))).scores.mean.mean())
            )
            if k - 1 - np.argmax(scores) == _LEAD_K_PATIENCE:
                break
        return scores


def oracle_within(example: Example, length: Length) -> np.ndarray:
    """Add the sentence that most raises the reward and still fits the word budget, until none does."""
    assert length.words is not None
    if example.objective.words:
        return free_oracle(example, length.sentences or len(example))
    costs, picked, best = word_counts(example.sentences), np.empty(0, np.int64), 0.0
    while len(picked) != length.sentences:
        options = np.setdiff1d(np.flatnonzero(costs <= length.words - costs[picked].sum()), picked)
        if not len(options):
            break
        grown = np.sort(np.column_stack([np.tile(picked, (len(options), 1)), options]), axis=1)
        scores = rewards(example, grown)
        if scores.max() <= best:
            break
        picked, best = grown[scores.argmax()], scores.max()
    return picked


def _lead(split: Split, length: Length) -> Outputs:
    return _scored(split, lambda example: baseline_pick("lead", example, length))


def _scored(split: Split, pick: Callable[[Example], np.ndarray]) -> Outputs:
    return Outputs.of(score_picks(split, pick))
