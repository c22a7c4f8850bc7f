"""Score sumy's LexRank on a prepared corpus, with the number of sentences that does best on validation.

python -m benchmarks.lexrank PREPARED --out predictions.jsonl [--language german]
"""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
from sumy.nlp.stemmers import Stemmer
from sumy.summarizers.lex_rank import LexRankSummarizer
from sumy.utils import get_stop_words

from trainables.corpus.split import Split
from trainables.corpus.store import Corpus
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import Scores

LONGEST = 40  # sentences in a summary


class LexRank:
    """sumy's, with its stemmer and stop words, on sentences that we have split."""

    to_words = staticmethod(re.compile(r"[^\W\d_]+").findall)  # sumy's own tokeniser needs a download

    def __init__(self, language: str = "english") -> None:
        self.summarizer = LexRankSummarizer(Stemmer(language))
        self.summarizer.stop_words = get_stop_words(language)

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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lexrank", description=__doc__)
    parser.add_argument("prepared", type=Path, help="a folder that `leadsum prepare` wrote")
    parser.add_argument("--out", type=Path, required=True, help="for the test summaries, as JSON lines")
    parser.add_argument("--language", default="english", help="of sumy's stemmer and stop words")
    parser.add_argument("--validation-documents", type=int, help="read a seeded sample; by default all")
    parser.add_argument("--test-documents", type=int, help="read a seeded sample; by default all")
    arguments = parser.parse_args()
    corpus, lexrank = Corpus(arguments.prepared), LexRank(arguments.language)
    validation = corpus.split("validation").sample(arguments.validation_documents)
    rankings = lexrank.rank_all(validation)
    k = best_length(validation, rankings)
    result = {"sentences": k, "validation": scores_at(validation, rankings, k).summary()}
    test = corpus.split("test").sample(arguments.test_documents)
    rankings = lexrank.rank_all(test)
    with arguments.out.open("w", encoding="utf-8") as file:
        for index, ranking in enumerate(rankings):
            document, picked = test.document(index), sorted(ranking[:k])
            record = {
                "id": document.id,
                "indices": picked,
                "summary": [document.sentences[i] for i in picked],
            }
            print(json.dumps(record, ensure_ascii=False), file=file)
    print(json.dumps(result | {"test": scores_at(test, rankings, k).summary()}, indent=2))


if __name__ == "__main__":
    main()
