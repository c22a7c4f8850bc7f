"""A plug-in that adds two metrics. Every system is scored by both, and either can be the objective.

A metric gets a batch of texts, each with a sentence on each line, and returns a number for each summary.
Higher is better.
"""

import re
from collections import Counter

from trainables.registry import METRICS


@METRICS.register("character_f1")
def character_f1(summaries: list[str], references: list[list[str]]) -> list[float]:
    """The F1 of character 4-grams against the best of a document's references. It needs no stemmer."""
    return [
        max(_f1(_grams(summary), _grams(reference)) for reference in own)
        for summary, own in zip(summaries, references, strict=True)
    ]


@METRICS.register("numbers_kept")
def numbers_kept(summaries: list[str], references: list[list[str]], articles: list[str]) -> list[float]:
    """The share of the article's numbers that the summary has. A parameter named `articles` gets those."""
    shares = []
    for summary, article in zip(summaries, articles, strict=True):
        kept, numbers = (set(re.findall(r"\d+", text)) for text in (summary, article))
        shares.append(len(kept & numbers) / len(numbers) if numbers else 1.0)
    return shares


def _grams(text: str) -> Counter[str]:
    letters = " ".join(text.casefold().split())
    return Counter(letters[start : start + 4] for start in range(len(letters) - 3))


def _f1(summary: Counter[str], reference: Counter[str]) -> float:
    return 2 * (summary & reference).total() / max(summary.total() + reference.total(), 1)
