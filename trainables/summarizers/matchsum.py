"""MatchSum (Zhong et al., 2020): the candidate whose encoding is closest to the document's.

A trained extractor proposes the candidates. The encoder learns to rank them as ROUGE does, and the reference
above them all.
"""

import functools
import itertools
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainables.base import Batch, CorpusSizes, Trainable
from trainables.context import Arrays, Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.formats import file_digest
from trainables.model_folder import WEIGHTS
from trainables.rouge.oracle import SubsetScorer
from trainables.rouge.scorer import rewards
from trainables.saved import load_trainable
from trainables.settings import Params, Weight
from trainables.summarizers.base import Pick, Summarizer, top_k
from trainables.summarizers.weighing import PREFERS_WHOLE_SUMMARIES, Basis

_ALL_CANDIDATES = 5  # the largest K whose candidates, 56, are all encoded


class MatchSum(Summarizer):
    """`model: matchsum`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Trainable.Config):
        margin: Weight = 0.01
        checkpoint: Literal["best", "early"] = "best"  # of the extractor; early is its first validation

    inputs = ("extractor",)

    basis = Basis(
        meaning="A score is the extractor's, which only shortlists the sentences for MatchSum.",
        rule=PREFERS_WHOLE_SUMMARIES,
    )

    def __init__(self, params: Params, context: Context) -> None:
        super().__init__(params, context)
        role = f"extractor/{self.config.checkpoint}"
        recipe = None if context.train is None else file_digest(context.inputs[role] / WEIGHTS)

        def copy(_: Split, folder: Path) -> None:
            shutil.copytree(context.inputs[role], folder, dirs_exist_ok=True)

        folder = context.asset("extractor", recipe, copy, inherit=False)
        self._extractor = [load_trainable(folder)]  # in a list, so that it is neither trained nor saved twice
        self.memo = context.memo("extractor", recipe)

    def forward(self, batch: Batch) -> Tensor:
        losses = []
        for example, affinity in zip(batch.examples, self._extract(batch.examples), strict=True):
            subsets = shortlist(affinity, self.context.sentences)
            by_size = [np.array(list(group)) for _, group in itertools.groupby(subsets, len)]
            order = np.argsort(-np.concatenate([rewards(example, rows) for rows in by_size]), kind="stable")
            candidates = [example.select(subsets[i]) for i in order]
            scores = self._match(example, [*candidates, example.of_reference()])
            ranking_loss = rank_gap_loss(scores[:-1], self.config.margin)
            losses.append(ranking_loss + reference_loss(scores[:-1], scores[-1]))
        return torch.stack(losses)

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        picks = []
        for example, affinity in zip(examples, self._extract(examples), strict=True):
            subsets = shortlist(affinity, k)
            best = self._scores(example, subsets).argmax()
            picks.append(Pick(np.array(subsets[best]), affinity))
        return picks

    def subset_scorers(self, examples: Sequence[Example]) -> list[SubsetScorer]:
        return [functools.partial(self._scores, example) for example in examples]

    @torch.no_grad()
    def _scores(self, example: Example, subsets: Iterable[Sequence[int]] | np.ndarray) -> np.ndarray:
        return self._match(example, [*map(example.select, subsets)]).cpu().numpy()

    def _match(self, document: Example, summaries: list[Example]) -> Tensor:
        whole, parts = (self.encoder.pool(self.encode(texts)) for texts in ([document], summaries))
        return functional.cosine_similarity(whole, parts)

    def _extract(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """The extractor's affinities for each document."""

        @torch.no_grad()
        def compute(missing: list[Example]) -> list[Arrays]:
            extractor = self._extractor[0].to(next(self.parameters()).device)
            return [{"affinity": pick.affinity.copy()} for pick in extractor.pick(missing, 1)]

        return [arrays["affinity"] for arrays in self.memo.get(examples, compute)]

    @classmethod
    def estimated_cost(cls, params: Params, sizes: CorpusSizes) -> tuple[float, float]:
        return 4 * min(sizes.k, 3), 2 * min(sizes.k, 3)

    @classmethod
    def encoder_passes(cls, sizes: CorpusSizes) -> float:
        return 1 + 20 * min(sizes.k / sizes.sentences.mean(), 1)  # the document, and 20 candidates


def shortlist(affinity: np.ndarray, k: int) -> list[tuple[int, ...]]:
    """The subsets of k − 1 or k of the k + 2 best sentences: for k = 3, the 20 pairs and triplets of five.

    They grow as k³, so at a large k all hold the k − 3 best sentences, and differ in the next five.
    """
    best = top_k(affinity, k + 2).tolist()
    sizes = sorted({min(max(size, 1), len(best)) for size in (k - 1, k)})
    settled = top_k(affinity, k - 3).tolist() if k > _ALL_CANDIDATES else []
    others = [s for s in best if s not in settled]
    choices = (choice for size in sizes for choice in itertools.combinations(others, size - len(settled)))
    return [tuple(sorted([*settled, *choice])) for choice in choices]


def rank_gap_loss(scores: Tensor, margin: float) -> Tensor:
    """A candidate should beat one g ranks below it by g · margin: each gap's mean hinge loss, summed.

    Args:
        scores: Of one document's candidates, in the order of their ROUGE, best first.
        margin: For a gap of one rank.
    """
    loss = scores.sum() * 0
    for gap in range(1, len(scores)):
        loss = loss + (scores[gap:] - scores[:-gap] + gap * margin).relu().mean()
    return loss


def reference_loss(scores: Tensor, reference_score: Tensor) -> Tensor:
    """No candidate should beat the reference."""
    return (scores - reference_score).relu().mean()
