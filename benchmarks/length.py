"""Ten times the length of each document: the CPU time of preparing, training and summarising."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from benchmarks.harness import Bench, Row, cpu_seconds, median, over
from trainables.base import Batch
from trainables.context import Context
from trainables.corpus.document import Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.readers import read_corpus
from trainables.corpus.split import Split
from trainables.length import WHOLE_DOCUMENT, Length
from trainables.registry import MODELS
from trainables.summarizers.base import Summarizer

K = 12
DOCUMENTS = 8
LENGTHS = (WHOLE_DOCUMENT // 10, WHOLE_DOCUMENT)
SYSTEMS = ("banditsum", "bertsum", "summary_ranker", "subset_ranker")


def measure(bench: Bench) -> Iterator[Row]:
    source = bench.data.parent / "corpora/sumpubmed/test.jsonl.gz"
    papers = list(read_corpus(source))
    prepare = [functools.partial(_prepare, bench, _joined(papers, length)) for length in LENGTHS]
    splits = [work() for work in prepare]
    yield _row(bench, "preparing", prepare)
    for name in SYSTEMS:
        torch.manual_seed(0)
        model = MODELS[name](
            {}, Context(K, WHOLE_DOCUMENT, "english", bench.folder(), splits[0], length=Length(K))
        )
        for doing, work in (("training", _train), ("summarising with", _summarize)):
            yield _row(bench, f"{doing} {name}", [functools.partial(work, model, s) for s in splits])


def _joined(papers: list[Document], length: int) -> list[Document]:
    """Papers that run on into the following ones, until they have this many sentences."""
    documents = []
    for first in range(0, 40 * DOCUMENTS, 40):
        text = itertools.chain.from_iterable(paper.sentences for paper in papers[first:])
        documents.append(
            replace(papers[first], sentences=list(itertools.islice(text, length)), split="train")
        )
    return documents


def _prepare(bench: Bench, documents: list[Document]) -> Split:
    return write_corpus(documents, bench.folder(), Preparation(sentences=K, max_sentences="auto")).part(
        "train"
    )


def _train(model: Summarizer, split: Split) -> None:
    model.train()
    for index in range(len(split)):
        model(Batch([split[index]], [np.random.default_rng(index)])).sum().backward()


@torch.no_grad()
def _summarize(model: Summarizer, split: Split) -> None:
    model.eval()
    for index in range(len(split)):
        model.summarize([split[index]], Length(K))


def _row(bench: Bench, doing: str, works: Sequence[Callable[[], object]]) -> Row:
    works[0]()  # compiles what it calls
    short, long = ([cpu_seconds(work) for _ in range(bench.repeats)] for work in works)
    each = [f"{1000 * median(seconds) / DOCUMENTS:,.0f} ms" for seconds in (long, short)]
    detail = f"{each[0]} a document of {LENGTHS[1]:,} sentences, against {each[1]} at {LENGTHS[0]}"
    return Row(f"time of {doing} at ten times the length", over(long, short), 12, detail, True)
