"""`summarize` from raw text, beside sumy's LexRank and TextRank, and on a busy machine."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from sumy.nlp.stemmers import Stemmer
from sumy.parsers.plaintext import PlaintextParser
from sumy.summarizers.lex_rank import LexRankSummarizer
from sumy.summarizers.text_rank import TextRankSummarizer
from sumy.utils import get_stop_words

import leadsum
from benchmarks.harness import Bench, Row, cpu_seconds, median, over
from benchmarks.latency import seconds_a_summary
from trainables.rouge.texts import score_pairs
from trainables.text.sentences import split_sentences

DOCUMENTS = 300


class _Tokenizer:
    """sumy's own needs a download from NLTK, and is slower than this."""

    language = "english"
    to_sentences = staticmethod(split_sentences)
    to_words = staticmethod(re.compile(r"[^\W\d_]+").findall)


def measure(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    sample = bench.corpus().split("validation").sample(DOCUMENTS)
    documents = [sample.document(index) for index in range(len(sample))]
    texts, references = [" ".join(d.sentences) for d in documents], [d.reference for d in documents]
    model = _train(
        bench, {"model": "banditsum", "documents": 8000, "params": {"regularizer": "kl", "epochs": 1}}
    )
    ours = functools.partial(_summarize, leadsum.load_model(model), texts)
    own_score = score_pairs(ours(), references).mean.mean()
    for name, kind in (("LexRank", LexRankSummarizer), ("TextRank", TextRankSummarizer)):
        theirs = functools.partial(_sumy, kind, texts)
        score = score_pairs(theirs(), references).mean.mean()
        peer, own = zip(
            *((cpu_seconds(theirs), cpu_seconds(ours)) for _ in range(bench.repeats)), strict=True
        )
        detail = (
            f"{len(texts) / median(own):,.0f} documents a second against {len(texts) / median(peer):,.0f}"
        )
        yield Row(f"summarize, against {name}", over(peer, own), 10, detail)
        yield Row(
            f"summarize's ROUGE, over {name}'s",
            [float(own_score / score)],
            1,
            f"{own_score:.2f} against {score:.2f}",
        )
    yield _beside_busy_processes(bench, texts)


def _beside_busy_processes(bench: Bench, texts: list[str]) -> Row:
    """With the subset ranker, the `light` model that has the most operations for threads to fight over."""
    model = _train(
        bench, {"model": "subset_ranker", "documents": 500, "params": {"epochs": 1, "validations": 1}}
    )
    idle, busy = [], []
    for _ in range(bench.repeats):
        idle.append(seconds_a_summary(model, texts, busy=False))
        busy.append(seconds_a_summary(model, texts, busy=True))
    detail = f"{1000 * median(busy):.1f} ms against {1000 * median(idle):.1f}"
    name = "one summary beside a busy process on every core, over idle"
    return Row(name, over(busy, idle), 3, detail, at_most=True)


def _train(bench: Bench, system: dict[str, Any]) -> Path:
    bench.study({"systems": {"s": system}}, "--in-process")
    models = bench.scratch.glob("*/out/stages/search/s/*/trials/0/rounds/1/model")
    return max(models, key=lambda path: path.stat().st_mtime)


def _summarize(model: leadsum.Model, texts: list[str]) -> list[list[str]]:
    return [summary.sentences for summary in model.summarize_many(texts)]


def _sumy(kind: Any, texts: list[str]) -> list[list[str]]:
    summarizer = kind(Stemmer("english"))
    summarizer.stop_words = get_stop_words("english")
    return [
        [*map(str, summarizer(PlaintextParser.from_string(text, _Tokenizer()).document, 3))] for text in texts
    ]
