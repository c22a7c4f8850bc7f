"""JOINED: How large a corpus is, in the terms that its cost depends on.

How long one core takes over a document, in milliseconds.

Each formula has a term for what the code loops over. The coefficients were fitted to CPU time on corpora of
7 to 200 sentences a document. A model states its own part, in `Trainable.estimated_cost`.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trainables.corpus.document import SPLITS, Document
from trainables.corpus.example import analyse
from trainables.corpus.preparation import Preparation, advise_sentences, suitable_tokenizer
from trainables.corpus.store import UNSPLIT, Corpus, split_sizes
from trainables.errors import InputError
from trainables.registry import MODELS
from trainables.rouge.oracle import oracle_is_exact
from trainables.rouge.tokenizers import get_tokenizer
from trainables.settings import Params

_SAMPLE = 500  # training documents


@dataclass(frozen=True)
class Sizes:
    """The documents of each split, and the size of a training document as far as it is read."""

    train: int
    validation: int
    test: int
    sentences: np.ndarray  # of each document in a sample, since some costs grow faster than its length
    words: float
    reference_words: float
    k: int  # sentences in a summary
    reading_seconds: float = 0  # to parse all the files and split their sentences, where that has been timed

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> "Sizes":
        """Of a prepared corpus."""
        train, validation, test = (corpus.split(name) for name in SPLITS)
        sample = train.sample(_SAMPLE)
        words, reference = (
            sample.word_counts.mean(),
            sample.columns["reference"].lengths()[sample.rows].mean(),
        )
        counts = (len(train), len(validation), len(test))
        return cls(*counts, sample.sentence_counts, float(words), float(reference), corpus.sentences)

    @classmethod
    def of_documents(cls, documents: Iterable[Document], settings: Preparation) -> "Sizes":
        """Of the corpus that `settings` would make of these documents. Only a sample is tokenised."""
        parts, samples = _count_and_sample(documents, settings.limit)
        counts = split_sizes(parts)
        sample = samples["train" if len(parts) > 1 else next(iter(parts))]
        tokenizer = settings.tokenizer
        if tokenizer == "auto":
            tokenizer = suitable_tokenizer(sample)
        k = settings.sentences
        if k == "auto":
            k = advise_sentences([analyse(document, tokenizer, settings.read) for document in sample])
        split = get_tokenizer(tokenizer).split
        read = [document.sentences[: settings.read] for document in sample]
        return cls(
            **counts,
            sentences=np.array([len(sentences) for sentences in read]),
            words=float(np.mean([len(split(" ".join(sentences))) for sentences in read])),
            reference_words=float(np.mean([len(split(" ".join(d.reference))) for d in sample])),
            k=k,
        )

    def limited(self, limit: int | None) -> "Sizes":
        """With at most this many documents in each split."""
        if limit is None:
            return self
        train, validation, test = (min(count, limit) for count in (self.train, self.validation, self.test))
        return replace(self, train=train, validation=validation, test=test)


def _count_and_sample(
    documents: Iterable[Document], limit: int | None
) -> tuple[dict[str, int], dict[str, list[Document]]]:
    """How many usable documents `limit` keeps of each part, and a seeded reservoir sample of each."""
    usable: Counter[str] = Counter()
    samples: dict[str, list[Document]] = {}
    rng = random.Random(0)
    for document in documents:
        part = document.split or UNSPLIT
        if not (document.sentences and document.reference):
            continue
        usable[part] += 1
        sample = samples.setdefault(part, [])
        if len(sample) < _SAMPLE:
            sample.append(document)
        elif (place := rng.randrange(usable[part])) < _SAMPLE:
            sample[place] = document
    if not usable:
        raise InputError("The corpus has no usable document: each lacks a text or a summary.")
    return {part: min(count, limit or count) for part, count in usable.items()}, samples


# Not measured: how much faster than one core a current GPU is assumed to be, and the least that a step takes.
_GPU_SPEEDUP = {"bilstm": 30, "transformer": 500}
_GPU_STEP = 15.0
_TOKENS_A_WORD = 1.4
_FROZEN = 1.0  # of the formula for training, which MiniLM took just to read a document


class Speed(NamedTuple):
    train: float
    predict: float


def preparing(sizes: Sizes) -> float:
    """Tokenising a document, aligning it with its reference, and finding its oracle."""
    k, lengths = sizes.k, sizes.sentences.tolist()
    tried = float(np.mean([math.comb(n, min(k, n)) if oracle_is_exact(n, k) else 0 for n in lengths]))
    long_reference = 1 + sizes.reference_words / 100
    return 0.6 + (0.7 * sizes.words + 0.018 * tried) / 1000 * long_reference


def speed(model: str, params: Params, sizes: Sizes, on_gpu: bool) -> Speed:
    """Of a model with its encoder. `params` holds every setting that has an effect."""
    train, predict = (cost * MODELS[model].encoder_passes(sizes) for cost in _encoder(params, sizes))
    if on_gpu:
        speedup, least = _GPU_SPEEDUP.get(params["encoder"], 1), _GPU_STEP / params["batch_size"]
        train, predict = max(train / speedup, least), max(predict / speedup, least / 3)
    head = Speed(*map(float, MODELS[model].estimated_cost(params, sizes)))
    return Speed(train + head.train, predict + head.predict)


def million_weights(params: Params, with_embeddings: bool = False) -> float:
    """A pretrained model's size is read from its name, or else taken to be BERT-base's."""
    if params["encoder"] != "transformer":
        return 12 if params["encoder"] == "bilstm" else 1
    layers, width = 12, 768
    if small := re.search(r"L-(\d+)_H-(\d+)", params["pretrained"]):
        layers, width = int(small[1]), int(small[2])
    elif mini := re.search(r"MiniLM-L(\d+)", params["pretrained"]):
        layers, width = int(mini[1]), 384
    embeddings = 30_000 * width if with_embeddings else 0
    return (12 * layers * width**2 + embeddings) / 1e6


def _encoder(params: Params, sizes: Sizes) -> Speed:
    if params["encoder"] == "transformer":
        tokens = _TOKENS_A_WORD * sizes.words
        if params["overflow"] == "truncate":
            tokens = min(tokens, params["window"])
        train = 0.039 * tokens * (million_weights(params) + 0.6)
        if params["frozen"]:  # it reads a document once, however many epochs there are
            return Speed(_FROZEN * train / params.get("epochs", 2), _FROZEN * train)
        return Speed(train, 0.3 * train)
    if params["encoder"] == "bilstm":
        train = (20 + 0.15 * sizes.words) * (params["units"] / 200) ** 1.5
        return Speed(train, 0.3 * train)
    width = params["width"] if params["encoder"] == "light" else 48
    train = (0.5 + 0.7 * sizes.words / 1000) * (width / 48) ** 0.6
    return Speed(train, 0.7 * train)
