"""The coverage model on long documents: how its cost grows with their length, and beside sumy's LexRank."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import leadsum
from benchmarks.harness import Bench, Row, cpu_seconds, median, over
from benchmarks.lexrank import LexRank, best_length, scores_at
from trainables.context import Context
from trainables.corpus.document import Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.split import Split
from trainables.corpus.store import Corpus
from trainables.length import WHOLE_DOCUMENT, Length
from trainables.rouge.texts import score_pairs
from trainables.saved import save_trainable
from trainables.summarizers.coverage.model import Coverage
from trainables.text.sentences import split_sentences
from trainables.training.batches import Batches
from trainables.training.config import Training
from trainables.training.trainer import Trainer

TRAINING_DOCUMENTS = 400
COMPARED_DOCUMENTS = 30  # LexRank takes about half a second for each
JOINED_DOCUMENTS = 16
SHORT, LONG = 200, 2000  # sentences
# One network, as the whole corpus would get.
PARAMS = {"vocabulary": 300, "members": 1, "epochs": 1, "batch_size": 4, "lr": 1e-2}


def measure(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    source = bench.data.parent / "corpora" / "sumpubmed"
    corpus = leadsum.prepare(
        source, bench.folder() / "papers", sentences=1, max_sentences=WHOLE_DOCUMENT, limit=TRAINING_DOCUMENTS
    )
    papers, validation = corpus.split("train"), corpus.split("validation")
    half = len(validation) // 2
    folder = _train(bench, corpus, validation.take(np.arange(half)))
    model = leadsum.load_model(folder)
    yield from _beside_lexrank(bench, model, validation.take(np.arange(half, len(validation))))

    short, long = (_joined(papers, sentences) for sentences in (SHORT, LONG))
    for name, work in (
        ("training", lambda documents: _epoch(bench, documents)),
        ("summarising", lambda documents: functools.partial(_summarize, model, _texts(documents))),
    ):
        slow, fast = _times(bench, work(long), work(short))
        detail = f"{median(slow):.2f} s at {LONG:,} sentences against {median(fast):.3f} s at {SHORT}"
        yield Row(f"coverage: {name}, at ten times the length", over(slow, fast), 12, detail, at_most=True)


def _beside_lexrank(bench: Bench, model: leadsum.Model, unseen: Split) -> Iterator[Row]:
    """Both start from raw text. LexRank gets the length that does best on these very documents."""
    sample, lexrank = unseen.sample(COMPARED_DOCUMENTS), LexRank()
    documents = [sample.document(index) for index in range(len(sample))]
    texts, rankings = _texts(documents), lexrank.rank_all(sample)
    peer_score = scores_at(sample, rankings, best_length(sample, rankings)).mean.mean()
    own_score = score_pairs(_summarize(model, texts), [d.reference for d in documents]).mean.mean()
    peer, own = [], []
    for _ in range(bench.repeats):
        peer.append(cpu_seconds(lambda: [lexrank.rank(split_sentences(text)) for text in texts]))
        own.append(cpu_seconds(lambda: _summarize(model, texts)))
    detail = f"{len(texts) / median(own):,.1f} papers a second against {len(texts) / median(peer):,.1f}"
    yield Row("coverage on papers, against LexRank", over(peer, own), 20, detail)
    detail = f"{own_score:.2f} against {peer_score:.2f}"
    yield Row("coverage's ROUGE on papers, over LexRank's", [float(own_score / peer_score)], 1, detail)


def _times(bench: Bench, *works: Callable[[], object]) -> list[list[float]]:
    for work in works:
        work()  # loads the compiled code
    return [[cpu_seconds(work) for _ in range(bench.repeats)] for work in works]


def _joined(papers: Split, sentences: int) -> list[Document]:
    """Documents of this many sentences, each made of consecutive papers, with the first one's abstract."""
    documents = []
    for first in range(JOINED_DOCUMENTS):
        text, index = list[str](), first
        while len(text) < sentences:
            text += papers.document(index).sentences
            index += 1
        documents.append(
            Document(str(first), text[:sentences], papers.document(first).reference, split="train")
        )
    return documents


def _texts(documents: list[Document]) -> list[str]:
    return ["\n".join(document.sentences) for document in documents]


def _prepare(bench: Bench, documents: list[Document]) -> Corpus:
    return write_corpus(documents, bench.folder(), Preparation(sentences=12, max_sentences=WHOLE_DOCUMENT))


def _summarize(model: leadsum.Model, texts: list[str]) -> list[list[str]]:
    return [summary.sentences for summary in model.summarize_many(texts)]


def _trainer(bench: Bench, corpus: Corpus, train: Split, validation: Split) -> Trainer:
    torch.manual_seed(0)
    context = Context(1, WHOLE_DOCUMENT, corpus.tokenizer, bench.folder(), train, length=Length())
    config = Training.from_params(PARAMS)
    return Trainer(
        model=Coverage(PARAMS, context),
        name="coverage",
        config=config,
        batches=Batches(train, config.batch_size, 0),
        validation=validation,
        objective=lambda outputs: {"score": float(outputs.scores.mean.mean())},
        folder=bench.folder(),
    )


def _train(bench: Bench, corpus: Corpus, validation: Split) -> Path:
    trainer, folder = _trainer(bench, corpus, corpus.split("train"), validation), bench.folder() / "model"
    list(trainer.rounds())
    save_trainable(trainer.model, "coverage", folder, {})
    return folder


def _epoch(bench: Bench, documents: list[Document]) -> Callable[[], object]:
    corpus = _prepare(bench, documents)
    train = corpus.part("train")
    trainer = _trainer(bench, corpus, train, train)
    return lambda: [trainer.step(step) for step in range(trainer.schedule.total)]
