"""A batch of documents as the arrays that the network reads. None of them depends on a reference."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.corpus.example import Example
from trainables.encoders.vocabulary import Vocabulary
from trainables.summarizers.coverage.grams import Grams, find_grams
from trainables.summarizers.coverage.priors import PRIOR_FEATURES, Priors
from trainables.summarizers.word_features import WORD_FEATURES, read_words

GRAM_FEATURES = PRIOR_FEATURES + 2
FEATURES = WORD_FEATURES + 2 * GRAM_FEATURES
Array = TypeVar("Array")  # of NumPy, and then of torch


class Text(NamedTuple):
    """The part of a document that the encoder read, and its grams."""

    example: Example
    stems: Grams
    bigrams: Grams

    @classmethod
    def of(cls, example: Example, sentences: int) -> "Text":
        if sentences < len(example):
            example = example.select(range(sentences))
        return cls(example, find_grams(example, 1), find_grams(example, 2))


class Inputs(NamedTuple, Generic[Array]):
    """Document after document, with no padding."""

    features: Array  # [words, FEATURES]
    sentence: Array  # [words] document · longest + sentence
    window: Array  # [words, 3] the stems before, at and after each word; no stem beyond its sentence
    bigram: Array  # [words] the one that starts at each word
    stem_features: Array  # [stems, GRAM_FEATURES]
    stem_row: Array  # [stems] in the embedding
    stem_uses: Array  # [stems]
    bigram_features: Array  # [bigrams, GRAM_FEATURES]
    bigram_uses: Array  # [bigrams]
    sentence_length: Array  # [documents · longest]


def read_inputs(
    texts: Sequence[Text], folds: Sequence[int | None], priors: Priors, vocabulary: Vocabulary, limit: int
) -> Inputs[np.ndarray]:
    """Describe a batch. In training, `folds` names the fold of the priors that each document may not see."""
    longest = max(len(text.example) for text in texts)
    documents, stems_before, bigrams_before = [], 0, 0
    for d, ((example, stems, bigrams), fold) in enumerate(zip(texts, folds, strict=True)):
        words = read_words([example], longest, vocabulary, limit)
        stem_row = np.zeros(len(stems.uses), np.int64)
        stem_row[stems.at] = words.stem_row[words.stem]
        stem_features = _describe(stems, priors.look_up(stems, 1, fold))
        bigram_features = _describe(bigrams, priors.look_up(bigrams, 2, fold))
        ending = np.roll(bigrams.at, 1)  # the bigram that ends at each word
        before, after = (
            np.where(ending, np.roll(stems.at, 1), 0),
            np.where(bigrams.at, np.roll(stems.at, -1), 0),
        )
        around = bigram_features.take(np.stack([ending, bigrams.at], axis=1), axis=0)
        documents.append(
            Inputs(
                features=np.hstack([words.features, around.reshape(-1, 2 * GRAM_FEATURES)]),
                sentence=words.sentence + d * longest,
                window=np.stack([before, stems.at, after], axis=1) + np.int64(stems_before),
                bigram=bigrams.at + np.int64(bigrams_before),
                stem_features=stem_features,
                stem_row=stem_row,
                stem_uses=stems.uses,
                bigram_features=bigram_features,
                bigram_uses=bigrams.uses,
                sentence_length=np.bincount(words.sentence, minlength=longest),
            )
        )
        stems_before += len(stems.uses)
        bigrams_before += len(bigrams.uses)
    return Inputs(*map(np.concatenate, zip(*documents, strict=True)))


def _describe(grams: Grams, priors: np.ndarray) -> np.ndarray:
    features = np.empty((len(priors), GRAM_FEATURES), np.float32)
    features[:, :PRIOR_FEATURES] = priors
    features[:, -2] = np.log(np.maximum(grams.uses, 1, dtype=np.float32))
    features[:, -1] = grams.uses == 0
    return features
