"""sumy's LexRank, as a peer to measure against."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
from sumy.nlp.stemmers import Stemmer
from sumy.summarizers.lex_rank import LexRankSummarizer
from sumy.utils import get_stop_words

from trainables.corpus.split import Split
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import Scores

LONGEST = 40  # sentences in a summary


class LexRank:
    """sumy's, with its stemmer and stop words, on sentences that we have split."""

    to_words = staticmethod(re.compile(r"[^\W\d_]+").findall)  # sumy's own tokeniser needs a download

    def __init__(self) -> None:
        self.summarizer = LexRankSummarizer(Stemmer("english"))
        self.summarizer.stop_words = get_stop_words("english")

    def rank(self, sentences: Sequence[str]) -> list[int]:
        """The sentences' indices, the most central first."""
        ranking: list[int] = []

        def record(ranked: list[Any]) -> list[Any]:  # sumy takes a function in place of a number of sentences
            ranking.extend(each.order for each in ranked)
            return []

        self.summarizer(ObjectDocumentModel([Paragraph([Sentence(s, self) for s in sentences])]), record)
        return ranking

    def rank_all(self, split: Split) -> list[list[int]]:
        return [self.rank(split[index].sentences) for index in range(len(split))]


def scores_at(split: Split, rankings: Sequence[Sequence[int]], k: int) -> Scores:
    return Scores(np.stack([summary_counts(split[i], sorted(each[:k])) for i, each in enumerate(rankings)]))


def best_length(split: Split, rankings: Sequence[Sequence[int]]) -> int:
    return max(range(1, LONGEST + 1), key=lambda k: scores_at(split, rankings, k).mean.mean())
