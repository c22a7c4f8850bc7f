"""A batch of documents as the arrays that the network reads. None of them depends on a document's reference.

A word is described by where the document repeats it, by what the training set knows of it, and by its
*shape*: how it is written and the punctuation around it, both of which ROUGE's stems leave out.
"""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.encoders.features import WORD_FEATURES, word_features
from trainables.encoders.vocabulary import Vocabulary
from trainables.kernels import kernel
from trainables.rouge.tokenizers import join
from trainables.summarizers.coverage.neighbours import (
    GRAM_FEATURES,
    NEIGHBOURHOOD_FEATURES,
    Neighbourhood,
    Neighbours,
)
from trainables.summarizers.coverage.priors import PRIOR_FEATURES, Grams, Priors, find_grams

# The kinds of character. Those below _GAPS are recorded when they lie between two words.
_SPACE, _COMMA, _STOP, _DASH, _SYMBOL, _ENCLOSING = range(6)
_GAPS = 6
_OPEN_BRACKET, _CLOSE_BRACKET, _QUOTE, _OTHER, _BREAK, _LETTER, _CAPITAL, _DIGIT = range(_GAPS, _GAPS + 8)
_BY_CHARACTER = {"\0": _BREAK, "%": _SYMBOL, ".": _STOP}
_BY_CHARACTER |= (
    dict.fromkeys(",;:", _COMMA) | dict.fromkeys('"“”„«»', _QUOTE) | dict.fromkeys("'`‘’", _ENCLOSING)
)
_BY_CATEGORY = {"Lu": _CAPITAL, "Pd": _DASH, "Ps": _OPEN_BRACKET, "Pe": _CLOSE_BRACKET, "Sc": _SYMBOL}
_BY_CATEGORY |= {"L": _LETTER, "M": _LETTER, "N": _DIGIT, "Z": _SPACE}

_SPELLING_FEATURES = 3  # the first ones: whether the word is capitalised, whether it has a digit, its length
_SHAPE_FEATURES = _SPELLING_FEATURES + 2 + 2 * _GAPS


Array = TypeVar("Array")  # of NumPy, and then of torch


class Widths(NamedTuple):
    """How many features describe a word, a stem, a bigram and a document."""

    word: int
    stem: int
    bigram: int
    document: int


class GramDocument(NamedTuple):
    """The part of a document that the encoder read, and its grams."""

    example: Example
    stems: Grams
    bigrams: Grams
    whole: Example  # with the sentences that the encoder left unread

    @classmethod
    def of(cls, example: Example, sentences: int) -> "GramDocument":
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


class Featurizer:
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
            gram, document = gram + GRAM_FEATURES, NEIGHBOURHOOD_FEATURES
        return Widths(WORD_FEATURES + _SHAPE_FEATURES + 2 * gram, gram + _SPELLING_FEATURES, gram, document)

    def read(self, texts: Sequence[GramDocument], folds: Sequence[int | None]) -> Inputs[np.ndarray]:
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

    def _read_one(self, text: GramDocument, fold: int | None, longest: int) -> Inputs[np.ndarray]:
        example, stems, bigrams, whole = text
        near, document_features = None, np.zeros(0, np.float32)
        if self.neighbours:
            near = self.neighbours.of(whole)
            document_features = near.describe(self.priors.log_reference_length)
        rows, idf = self.vocabulary.look_up(example.stems[: example.words.max(initial=-1) + 1], self.embedded)
        features, sentence, _, _ = word_features(example.words, example.bounds, idf)
        shapes = word_shapes(example, self.tokenizer)
        first_use = np.flatnonzero(np.diff(np.maximum.accumulate(stems.at), prepend=0))
        stem_row = np.zeros(len(stems.uses), np.int64)
        stem_row[1:] = rows[example.words[first_use]]
        spelling = np.zeros((len(stems.uses), _SPELLING_FEATURES), np.float32)
        spelling[1:] = shapes[first_use, :_SPELLING_FEATURES]
        bigram_features = self._describe(bigrams, 2, fold, near)
        ending = np.roll(bigrams.at, 1)  # the bigram that ends at each word
        around = [bigram_features.take(each, axis=0) for each in (ending, bigrams.at)]
        return Inputs(
            features=np.hstack([features, shapes, *around]),
            sentence=sentence,
            stem=stems.at,
            stem_before=np.where(ending, np.roll(stems.at, 1), 0),
            stem_after=np.where(bigrams.at, np.roll(stems.at, -1), 0),
            bigram=bigrams.at,
            stem_features=np.hstack([self._describe(stems, 1, fold, near), spelling]),
            stem_row=stem_row,
            stem_uses=stems.uses,
            bigram_features=bigram_features,
            bigram_uses=bigrams.uses,
            sentence_length=np.bincount(sentence, minlength=longest),
            document_features=document_features[None],
        )

    def _describe(self, grams: Grams, order: int, fold: int | None, near: Neighbourhood | None) -> np.ndarray:
        features = np.zeros((len(grams.uses), self.widths.bigram), np.float32)
        if self.use_priors:
            features[:, :PRIOR_FEATURES] = self.priors.look_up(grams, order, fold)
        if near is not None:
            features[:, PRIOR_FEATURES:-2] = near.gram_features(grams, order)
        features[:, -2] = np.log(np.maximum(grams.uses, 1, dtype=np.float32))
        features[0, -1] = 1  # no gram
        return features


def word_shapes(example: Example, tokenizer: str) -> np.ndarray:
    """[words, _SHAPE_FEATURES]. All 0 in a sentence whose words are not runs of letters and digits."""
    text = join(example.sentences).replace("``", '"').replace("''", '"')
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    return _shapes(_kinds(tokenizer).take(characters, mode="clip"), example.bounds)


@functools.cache
def _kinds(tokenizer: str) -> np.ndarray:
    """The kind of each character of Unicode's basic plane."""
    kinds = np.empty(0x10000, np.uint8)
    for code in range(len(kinds)):
        category = unicodedata.category(chr(code))
        kinds[code] = _BY_CATEGORY.get(category, _BY_CATEGORY.get(category[0], _OTHER))
    kinds[[*map(ord, _BY_CHARACTER)]] = [*_BY_CHARACTER.values()]
    if tokenizer == "english":  # whose words end at any letter beyond ASCII
        kinds[128:][kinds[128:] >= _LETTER] = _OTHER
    return kinds


@kernel
def _shapes(kinds: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((bounds[-1], _SHAPE_FEATURES), np.float32)
    before, after = _SHAPE_FEATURES - 2 * _GAPS, _SHAPE_FEATURES - _GAPS
    sentence, word, letters, depth, quoted = 0, -1, 0, 0, False  # `word` is the last that began
    for kind in kinds:
        start, end = bounds[sentence], bounds[sentence + 1]
        if kind >= _LETTER:
            if letters == 0:
                word += 1
            letters += 1
            if word < end:
                if letters == 1:
                    out[word, 0], out[word, 3], out[word, 4] = kind == _CAPITAL, depth > 0, quoted
                out[word, 1] = max(out[word, 1], kind == _DIGIT)
                out[word, 2] = min(letters, 20) / 5 - 1
            continue
        letters = 0
        if kind == _BREAK:
            if word != end - 1:
                out[start:end] = 0
            sentence, word, depth, quoted = sentence + 1, end - 1, 0, False
            if sentence == len(bounds) - 1:
                break
        elif kind != _OTHER:
            depth = max(depth + (kind == _OPEN_BRACKET) - (kind == _CLOSE_BRACKET), 0)
            quoted ^= kind == _QUOTE
            gap = min(kind, _ENCLOSING)
            if start <= word < end:
                out[word, after + gap] = 1
            if word + 1 < end:
                out[word + 1, before + gap] = 1
    return out
