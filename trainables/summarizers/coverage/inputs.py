"""A batch of documents as the arrays that the network reads. None of them depends on a reference."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.vocabulary import Vocabulary
from trainables.summarizers.coverage.grams import Grams, find_grams
from trainables.summarizers.coverage.neighbourhood import ECHO_FEATURES, NEIGHBOURHOOD_FEATURES, Neighbourhood
from trainables.summarizers.coverage.neighbours import Neighbours
from trainables.summarizers.coverage.priors import PRIOR_FEATURES, Priors
from trainables.summarizers.coverage.shapes import SHAPE_FEATURES, SPELLING_FEATURES, word_shapes
from trainables.summarizers.word_features import WORD_FEATURES, read_words

Array = TypeVar("Array")  # of NumPy, and then of torch


class Widths(NamedTuple):
    """How many features describe each."""

    word: int
    stem: int
    bigram: int
    document: int


class Text(NamedTuple):
    """The part of a document that the encoder read, and its grams."""

    example: Example
    stems: Grams
    bigrams: Grams
    whole: Example  # with the sentences that the encoder left unread

    @classmethod
    def of(cls, example: Example, sentences: int) -> "Text":
        read = example.select(range(sentences)) if sentences < len(example) else example
        return cls(read, find_grams(read, 1), find_grams(read, 2), example)


class Inputs(NamedTuple, Generic[Array]):
    """Document after document, with no padding."""

    features: Array  # [words, features]
    sentence: Array  # [words] document · longest + sentence
    stem: Array  # [words]
    stem_before: Array  # [words] the document's stem 0 at the start of a sentence
    stem_after: Array  # [words] the same at its end
    bigram: Array  # [words] the one that starts at each word
    stem_features: Array  # [stems, features]
    stem_row: Array  # [stems] in the embedding
    stem_uses: Array  # [stems]
    bigram_features: Array  # [bigrams, features]
    bigram_uses: Array  # [bigrams]
    sentence_length: Array  # [documents · longest]
    document_features: Array  # [documents, features]


class Reader:
    """Describes documents with what the training set knows of their words.

    Args:
        context: The model's.
        least_documents: The training documents that must hold a stem for it to get an embedding.
        use_priors: Whether to show the network how often references took up each gram.
        neighbours: How many similar training documents to consult.
    """

    def __init__(self, context: Context, least_documents: int, use_priors: bool, neighbours: int) -> None:
        self.vocabulary, self.priors = Vocabulary(context), Priors(context)
        self.embedded = self.priors.stems_held_by(least_documents)
        self.tokenizer, self.use_priors = context.tokenizer, use_priors
        self.neighbours = Neighbours(context, neighbours) if neighbours else None

    @property
    def widths(self) -> Widths:
        gram, document = PRIOR_FEATURES + 2, 0
        if self.neighbours:
            gram, document = gram + ECHO_FEATURES, NEIGHBOURHOOD_FEATURES
        return Widths(WORD_FEATURES + SHAPE_FEATURES + 2 * gram, gram + SPELLING_FEATURES, gram, document)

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
        example, stems, bigrams, whole = text
        near, document_features = None, np.zeros(0, np.float32)
        if self.neighbours:
            near = self.neighbours.of(whole)
            document_features = near.describe(self.priors.log_reference_length)
        words = read_words([example], longest, self.vocabulary, self.embedded)
        shapes = word_shapes(example, self.tokenizer)
        first_use = np.flatnonzero(np.diff(np.maximum.accumulate(stems.at), prepend=0))
        stem_row = np.zeros(len(stems.uses), np.int64)
        stem_row[1:] = words.stem_row[words.stem[first_use]]
        spelling = np.zeros((len(stems.uses), SPELLING_FEATURES), np.float32)
        spelling[1:] = shapes[first_use, :SPELLING_FEATURES]
        bigram_features = self._describe(bigrams, 2, fold, near)
        ending = np.roll(bigrams.at, 1)  # the bigram that ends at each word
        around = [bigram_features.take(each, axis=0) for each in (ending, bigrams.at)]
        return Inputs(
            features=np.hstack([words.features, shapes, *around]),
            sentence=words.sentence,
            stem=stems.at,
            stem_before=np.where(ending, np.roll(stems.at, 1), 0),
            stem_after=np.where(bigrams.at, np.roll(stems.at, -1), 0),
            bigram=bigrams.at,
            stem_features=np.hstack([self._describe(stems, 1, fold, near), spelling]),
            stem_row=stem_row,
            stem_uses=stems.uses,
            bigram_features=bigram_features,
            bigram_uses=bigrams.uses,
            sentence_length=np.bincount(words.sentence, minlength=longest),
            document_features=document_features[None],
        )

    def _describe(self, grams: Grams, order: int, fold: int | None, near: Neighbourhood | None) -> np.ndarray:
        features = np.zeros((len(grams.uses), self.widths.bigram), np.float32)
        if self.use_priors:
            features[:, :PRIOR_FEATURES] = self.priors.look_up(grams, order, fold)
        if near is not None:
            features[:, PRIOR_FEATURES:-2] = near.echoes(grams, order)
        features[:, -2] = np.log(np.maximum(grams.uses, 1, dtype=np.float32))
        features[0, -1] = 1  # no gram
        return features
