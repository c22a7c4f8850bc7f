"""How large a corpus is, in the terms that its cost depends on."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from trainables.corpus.analysis import analyse
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.length import advise_sentences
from trainables.corpus.preparation import Preparation, suitable_tokenizer
from trainables.corpus.store import UNSPLIT, Corpus, split_sizes
from trainables.errors import InputError
from trainables.rouge.tokenizers import get_tokenizer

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
