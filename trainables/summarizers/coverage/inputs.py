"""A batch of documents as the arrays that the network reads. None of them depends on a reference."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.vocabulary import Vocabulary
from trainables.summarizers.coverage.grams import Grams, find_grams
from trainables.summarizers.coverage.priors import PRIOR_FEATURES, Priors
from trainables.summarizers.coverage.shapes import SHAPE_FEATURES, SPELLING_FEATURES, word_shapes
from trainables.summarizers.word_features import WORD_FEATURES, read_words

BIGRAM_FEATURES = PRIOR_FEATURES + 2
STEM_FEATURES = BIGRAM_FEATURES + SPELLING_FEATURES
FEATURES = WORD_FEATURES + SHAPE_FEATURES + 2 * BIGRAM_FEATURES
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
    stem: Array  # [words]
    stem_before: Array  # [words] the document's stem 0 at the start of a sentence
    stem_after: Array  # [words] the same at its end
    bigram: Array  # [words] the one that starts at each word
    stem_features: Array  # [stems, STEM_FEATURES]
    stem_row: Array  # [stems] in the embedding
    stem_uses: Array  # [stems]
    bigram_features: Array  # [bigrams, BIGRAM_FEATURES]
    bigram_uses: Array  # [bigrams]
    sentence_length: Array  # [documents · longest]


class Reader:
    """Describes documents with what the training set knows of their words.

    Args:
        context: The model's.
        least_documents: The training documents that must hold a stem for it to get an embedding.
        use_priors: Whether to show the network how often references took up each gram.
    """

    def __init__(self, context: Context, least_documents: int, use_priors: bool) -> None:
        self.vocabulary, self.priors = Vocabulary(context), Priors(context)
        self.embedded = self.priors.stems_held_by(least_documents)
        self.tokenizer, self.use_priors = context.tokenizer, use_priors

    def read(self, texts: Sequence[Text], folds: Sequence[int | None]) -> Inputs[np.ndarray]:
        """Describe a batch. In training, `folds` has the priors' fold that each document may not see."""
        longest = max(len(text.example) for text in texts)
        documents, stems, bigrams = [], np.int64(0), np.int64(0)
        for d, (text, fold) in enumerate(zip(texts, folds, strict=True)):
            alone = self._read_one(text, fold, longest)
            documents.append(
                alone._replace(
                    sentence=alone.sentence + d * longest,
                    stem=alone.stem + stems,
                    stem_before=alone.stem_before + stems,
                    stem_after=alone.stem_after + stems,
                    bigram=alone.bigram + bigrams,
                )
            )
            stems, bigrams = stems + len(alone.stem_uses), bigrams + len(alone.bigram_uses)
        return Inputs(*map(np.concatenate, zip(*documents, strict=True)))

    def _read_one(self, text: Text, fold: int | None, longest: int) -> Inputs[np.ndarray]:
        example, stems, bigrams = text
        words = read_words([example], longest, self.vocabulary, self.embedded)
        shapes = word_shapes(example, self.tokenizer)
        first_use = np.flatnonzero(np.diff(np.maximum.accumulate(stems.at), prepend=0))
        stem_row = np.zeros(len(stems.uses), np.int64)
        stem_row[1:] = words.stem_row[words.stem[first_use]]
        spelling = np.zeros((len(stems.uses), SPELLING_FEATURES), np.float32)
        spelling[1:] = shapes[first_use, :SPELLING_FEATURES]
        bigram_features = self._describe(bigrams, 2, fold)
        ending = np.roll(bigrams.at, 1)  # the bigram that ends at each word
        around = [bigram_features.take(each, axis=0) for each in (ending, bigrams.at)]
        return Inputs(
            features=np.hstack([words.features, shapes, *around]),
            sentence=words.sentence,
            stem=stems.at,
            stem_before=np.where(ending, np.roll(stems.at, 1), 0),
            stem_after=np.where(bigrams.at, np.roll(stems.at, -1), 0),
            bigram=bigrams.at,
            stem_features=np.hstack([self._describe(stems, 1, fold), spelling]),
            stem_row=stem_row,
            stem_uses=stems.uses,
            bigram_features=bigram_features,
            bigram_uses=bigrams.uses,
            sentence_length=np.bincount(words.sentence, minlength=longest),
        )

    def _describe(self, grams: Grams, order: int, fold: int | None) -> np.ndarray:
        features = np.zeros((len(grams.uses), BIGRAM_FEATURES), np.float32)
        if self.use_priors:
            features[:, :PRIOR_FEATURES] = self.priors.look_up(grams, order, fold)
        features[:, -2] = np.log(np.maximum(grams.uses, 1, dtype=np.float32))
        features[0, -1] = 1  # no gram
        return features
