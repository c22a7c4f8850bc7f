"""A few articles, with each system's picks marked."""

from collections.abc import Iterator

import numpy as np

from orchestrator.report.blocks import Article, Block, Sentence, Text, shortened, withheld
from orchestrator.report.context import ReportContext
from trainables.corpus.labels import extractive_index
from trainables.corpus.store import Split

_QUANTILES = {"An early article": 0.1, "A middling article": 0.5, "A late article": 0.9}
_SENTENCES, _LETTERS = 25, 700


def blocks(report: ReportContext) -> Iterator[Block]:
    split = report.outputs.split(report.split)
    yield Text(
        f"These {report.split} articles are chosen by where their best sentences lie, and not by any "
        f"system’s score. Under each reference is every system’s {report.metric} on the article. Beyond "
        f"sentence {_SENTENCES}, only picked sentences are shown.",
        shareable=withheld("the sample articles"),
    )
    for row, title in {typical(split, quantile): title for title, quantile in _QUANTILES.items()}.items():
        yield _article(report, row, title)


def typical(split: Split, quantile: float) -> int:
    """The document at that quantile of the extractive index, among those of a readable length."""
    assert split.oracle.picks is not None
    rows, index = indexed(split)
    counts = split.sentence_counts[rows]
    readable = (counts >= 2 * split.oracle.picks.shape[1]) & (counts <= _SENTENCES)
    if readable.sum() >= len(_QUANTILES):
        rows, index = rows[readable], index[readable]
    return int(rows[np.argsort(index, kind="stable")[int(quantile * len(rows))]]) if len(rows) else 0


def indexed(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The documents that have an extractive index, and their indices. A word budget can leave one without."""
    assert split.oracle.picks is not None
    rows = np.flatnonzero((split.oracle.picks >= 0).any(axis=1))
    return rows, extractive_index(split.oracle.picks[rows], split.sentence_counts[rows])


def _article(report: ReportContext, row: int, title: str) -> Article:
    outputs, split = report.outputs, report.split
    document, systems = outputs.split(split).document(row), [*map(report.system, report.main_systems)]
    picks = {system: outputs.of(system.name, split)[0].arrays["picks"][row] for system in systems}
    sentences = [
        Sentence(index + 1, shortened(text, _LETTERS), [s for s in systems if index in picks[s]])
        for index, text in enumerate(document.sentences[: outputs.corpus.max_sentences])
    ]
    return Article(
        title=title,
        id=shortened(document.id, 80),
        reference=[shortened(text, _LETTERS) for text in document.reference[:_SENTENCES]],
        length=len(document.sentences),
        sentences=[sentence for sentence in sentences if sentence.number <= _SENTENCES or sentence.picked_by],
        scores=[(system, float(outputs.scores(system.name, split).mean[row])) for system in systems],
    )
