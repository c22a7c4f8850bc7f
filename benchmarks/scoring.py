"""ROUGE: `leadsum prepare` and `leadsum evaluate`, beside rouge-score and its Rust port."""

import functools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rouge_score.rouge_scorer
import rouge_score_rs

import leadsum
from benchmarks.harness import Bench, Row, Usage, command, cpu_seconds, median, over
from trainables.corpus.split import Split
from trainables.corpus.store import Corpus
from trainables.rouge.oracle import random_subsets
from trainables.rouge.scores import ROUGE_NAMES

PAIRS = 10_000
WHOLE = ("--sentences", "auto", "--max-sentences", "auto")
Pair = tuple[list[str], list[str]]  # a reference and a summary


def measure(bench: Bench) -> Iterator[Row]:
    pairs = _pairs(bench.corpus().split("train"))
    yield from _prepare(bench, pairs)
    yield _evaluate(bench, pairs)


def _prepare(bench: Bench, pairs: list[Pair]) -> Iterator[Row]:
    summaries = sum(part["summaries_scored"] for part in bench.corpus().parts.values())
    one, two, rust, python, news, papers = (list[float]() for _ in range(6))
    for _ in range(bench.repeats):
        for cores, seconds in ((1, one), (2, two)):
            usage, corpus_words, _ = _timed_prepare(bench, bench.data, cores, "--max-sentences", "100")
            seconds.append(usage.seconds)
            if cores == 1:
                news.append(usage.cpu_seconds / corpus_words)
        usage, corpus_words, k = _timed_prepare(bench, bench.data.parent / "corpora/sumpubmed", 1, *WHOLE)
        papers.append(usage.cpu_seconds / corpus_words)
        rust.append(_peer(rouge_score_rs, pairs) / len(pairs) * summaries)
        python.append(_peer(rouge_score.rouge_scorer, pairs[:300]) / 300 * summaries)
    each = [f"{1e9 * median(seconds) / summaries:,.0f} ns" for seconds in (one, rust, python)]
    detail = f"{summaries:,} summaries; {each[0]} each, against {each[1]}, and {each[2]} for rouge-score"
    yield Row("prepare on one core, against rouge-score-rs", over(rust, one), 600, detail)
    yield Row(
        "prepare on two cores, against one",
        over(one, two),
        1.7,
        f"{median(two):.1f} s against {median(one):.1f} s",
    )
    detail = f"{1e9 * median(papers):,.0f} ns a word at K = {k}, against {1e9 * median(news):,.0f} ns"
    yield Row("prepare whole papers (sumpubmed), a word against cnndm's", over(papers, news), 3, detail, True)


def _timed_prepare(bench: Bench, data: Path, cores: int, *flags: str) -> tuple[Usage, int, int]:
    """The cost, the words that were read, and K."""
    out = bench.folder()
    usage = command("-m", "leadsum", "-q", "prepare", data, "--out", out, *flags, cores=cores)
    corpus = Corpus(out)
    unread = corpus.unread
    shutil.rmtree(out)
    return usage, unread.total_words - unread.words, corpus.sentences


def _evaluate(bench: Bench, pairs: list[Pair]) -> Row:
    """Both read the same files, and both have stemmed these words before."""
    files = {name: bench.scratch / f"{name}.jsonl" for name in ("references", "predictions")}
    for file, summaries in zip(files.values(), zip(*pairs, strict=True), strict=True):
        file.write_text("".join(json.dumps({"summary": summary}) + "\n" for summary in summaries))

    def theirs() -> float:
        sides = (
            [json.loads(line)["summary"] for line in file.read_text().splitlines()] for file in files.values()
        )
        return 100 * float(
            np.mean([s["rougeLsum"].fmeasure for s in _score(rouge_score_rs, [*zip(*sides, strict=True)])])
        )

    def ours() -> float:
        return leadsum.evaluate(predictions=files["predictions"], references=files["references"])["rougeLsum"]

    if abs(ours() - theirs()) > 1e-6:
        raise AssertionError("The two scorers disagree, so their times cannot be compared.")
    peer, own = zip(*((cpu_seconds(theirs), cpu_seconds(ours)) for _ in range(bench.repeats)), strict=True)
    detail = f"{median(own):.2f} s against {median(peer):.2f} s"
    return Row(f"evaluate {PAIRS:,} pairs, against rouge-score-rs", over(peer, own), 1, detail)


def _pairs(train: Split) -> list[Pair]:
    rng, documents = np.random.default_rng(0), map(train.document, range(PAIRS))
    return [
        (list(d.reference), [d.sentences[i] for i in random_subsets(len(d.sentences), 3, 1, rng)[0]])
        for d in documents
    ]


def _peer(module: Any, pairs: list[Pair]) -> float:
    return cpu_seconds(functools.partial(_score, module, pairs))


def _score(module: Any, pairs: list[Pair]) -> list[Any]:
    scorer = _scorer(module)
    return [scorer.score("\n".join(reference), "\n".join(summary)) for reference, summary in pairs]


@functools.cache
def _scorer(module: Any) -> Any:
    return module.RougeScorer(list(ROUGE_NAMES), use_stemmer=True)
