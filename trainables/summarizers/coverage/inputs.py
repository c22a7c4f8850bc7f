"""A batch of documents as the arrays that the network reads. None of them depends on a document's reference.

A word is described by where the document repeats it, by what the training set knows of it, and by its
*shape*: how it is written and the punctuation around it, both of which ROUGE's stems leave out.

What is slow to find is cached for each document, as a few bytes a word. The features themselves would take
ten times the space, so each batch's are laid out from those.
"""

import functools
import unicodedata
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.context import Arrays, Context, narrowed
from trainables.corpus.example import Example
from trainables.encoders.bags import Bags
from trainables.encoders.features import WORD_FEATURES, word_features
from trainables.encoders.vocabulary import Vocabulary
from trainables.kernels import kernel
from trainables.rouge.tokenizers import join
from trainables.summarizers.coverage.neighbours import GRAM_FEATURES, NEIGHBOURHOOD_FEATURES, Neighbours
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
_BY_LETTERS = np.array([0, *(np.arange(1, 21) / 5 - 1)], np.float32)  # the feature of a word's length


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

    @classmethod
    def of(cls, example: Example, sentences: int) -> "GramDocument":
        read = beginning(example, sentences)
        return cls(read, find_grams(read, 1), find_grams(read, 2))


def beginning(example: Example, sentences: int) -> Example:
    """The document, cut off after this many sentences."""
    return example.select(range(sentences)) if sentences < len(example) else example


class Inputs(NamedTuple, Generic[Array]):
    """Document after document, with no padding. Each word has a bag in each of the `Bags`."""

    features: Array  # [words, features]
    sentence: Bags  # its one row is document · longest + sentence
    stem: Bags
    bigram: Bags  # the one that starts at the word
    surroundings: Bags  # of sentences and thrice the stems: its sentence; the stem before, its own, the next
    phrase: Bags  # two bags of words: itself; and the next one, if its sentence goes on
    stem_features: Array  # [stems, features]
    stem_row: Array  # [stems] in the embedding
    stem_scale: Array  # [stems, 1] one over the root of its uses
    bigram_features: Array  # [bigrams, features]
    sentence_length: Array  # [documents · longest, 1]
    sentence_scale: Array  # the same shape: one over that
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
        assets = context.asset_digests("vocabulary", "priors", "neighbours")
        self._memo = context.memo("coverage", assets, self.tokenizer, neighbours)

    @property
    def widths(self) -> Widths:
        gram, document = PRIOR_FEATURES + 2, 0
        if self.neighbours:
            gram, document = gram + GRAM_FEATURES, NEIGHBOURHOOD_FEATURES
        return Widths(WORD_FEATURES + _SHAPE_FEATURES + 2 * gram, gram + _SPELLING_FEATURES, gram, document)

    def read(
        self, examples: Sequence[Example], counts: Sequence[int], folds: Sequence[int | None]
    ) -> Inputs[np.ndarray]:
        """Describe a batch.

        Args:
            examples: The documents.
            counts: How many sentences of each the encoder read.
            folds: In training, the priors' fold that each document may not see.
        """
        if list(counts) == [len(example) for example in examples]:
            documents = self._memo.get(examples, lambda missing: [self._analyse(e, len(e)) for e in missing])
        else:
            documents = list(map(self._analyse, examples, counts))
        lengths = np.zeros((len(examples), max(counts)), np.int64)
        for row, example, count in zip(lengths, examples, counts, strict=True):
            row[:count] = example.bounds[1 : count + 1] - example.bounds[:count]
        sentence, ones = np.arange(lengths.size).repeat(lengths.ravel()), np.ones(lengths.sum(), np.int64)
        stem, no_stem, stem_uses, stem_features = self._grams(documents, folds, 1)
        bigram, no_bigram, bigram_uses, bigram_features = self._grams(documents, folds, 2)

        words, stems = np.arange(len(ones)), len(stem_uses)
        before, goes_on = words - 1, bigram != no_bigram  # a document's last word starts no bigram
        stem_before = np.where(goes_on[before], stem[before], no_stem)
        stem_after = np.where(goes_on, stem.take(words + 1, mode="clip"), no_stem)
        ending = np.where(goes_on[before], bigram[before], no_bigram)  # the bigram that ends at each word
        surroundings = np.stack([sentence, stem_before, stem + stems, stem_after + 2 * stems], axis=1)
        surroundings[:, 1:] += lengths.size
        in_phrase = np.stack([ones, goes_on], axis=1).ravel()
        phrase = np.stack([words, words + 1], axis=1).ravel().compress(in_phrase)

        repeats = [
            word_features(each["at1"].astype(np.int32), example.bounds[: count + 1], each["idf"])[0]
            for each, example, count in zip(documents, examples, counts, strict=True)
        ]
        shapes = _joined(documents, "shapes", np.float32)
        shapes[:, 2] = _BY_LETTERS.take(shapes[:, 2].astype(np.int64))
        spelling = np.zeros((stems, _SPELLING_FEATURES), np.float32)
        first_use = np.flatnonzero(np.diff(np.maximum.accumulate(stem), prepend=0))
        spelling[stem[first_use]] = shapes[first_use, :_SPELLING_FEATURES]
        stem_row = _joined(documents, "embedding", np.int64)
        around = [bigram_features.take(each, axis=0) for each in (ending, bigram)]
        sentence_length = lengths.reshape(-1, 1).astype(np.float32)
        return Inputs(
            features=np.hstack([np.concatenate(repeats), shapes, *around]),
            sentence=Bags.of(sentence, ones, lengths.size),
            stem=Bags.of(stem, ones, stems),
            bigram=Bags.of(bigram, ones, len(bigram_uses)),
            surroundings=Bags.of(surroundings.ravel(), 4 * ones, lengths.size + 3 * stems),
            phrase=Bags.of(phrase, in_phrase, len(words)),
            stem_features=np.hstack([stem_features, spelling]),
            stem_row=np.where(stem_row <= self.embedded, stem_row, 0),
            stem_scale=1 / np.sqrt(stem_uses[:, None]),
            bigram_features=bigram_features,
            sentence_length=sentence_length,
            sentence_scale=1 / np.maximum(sentence_length, 1),
            document_features=np.stack([each["document"] for each in documents]),
        )

    def _grams(
        self, documents: list[Arrays], folds: Sequence[int | None], order: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Number a batch's stems or bigrams, document after document.

        Returns:
            at: [words] the gram that starts at each word.
            none: [words] the number that stands for no gram in its document.
            uses: [grams] at least 1.
            features: [grams, features].
        """
        rows = [each[f"priors{order}"] for each in documents]
        starts = np.cumsum([0, *map(len, rows)])
        none = starts[:-1].repeat([len(each["at1"]) for each in documents])
        at = _joined(documents, f"at{order}", np.int64) + none
        uses = np.bincount(at, minlength=starts[-1]).astype(np.float32)
        uses[starts[:-1]] = 1
        features = np.zeros((len(uses), self.widths.bigram), np.float32)
        if self.use_priors:
            priors = [self.priors.look_up(own, order, fold) for own, fold in zip(rows, folds, strict=True)]
            features[:, :PRIOR_FEATURES] = np.concatenate(priors)
        if self.neighbours:
            features[:, PRIOR_FEATURES:-2] = _joined(documents, f"neighbours{order}", np.float32)
        features[:, -2] = np.log(uses)
        features[starts[:-1], -1] = 1
        return at, none, uses, features

    def _analyse(self, whole: Example, sentences: int) -> Arrays:
        """What is cached of a document. It holds for any fold, and for any size of the embedding."""
        example, stems, bigrams = GramDocument.of(whole, sentences)
        rows, idf = self.vocabulary.look_up(stems.keys, len(self.vocabulary.stems))
        rows[0] = 0
        arrays = {"embedding": narrowed(rows), "idf": idf, "shapes": word_shapes(example, self.tokenizer)}
        near = self.neighbours.of(whole) if self.neighbours else None
        arrays["document"] = near.describe(self.priors.log_reference_length) if near else np.zeros(0, "f4")
        for order, grams in enumerate((stems, bigrams), 1):
            arrays[f"at{order}"] = narrowed(grams.at)
            arrays[f"priors{order}"] = narrowed(self.priors.rows(grams, order))
            if near:
                arrays[f"neighbours{order}"] = near.gram_features(grams, order)
        return arrays


def _joined(documents: list[Arrays], name: str, dtype: type) -> np.ndarray:
    return np.concatenate([each[name] for each in documents], dtype=dtype)


def word_shapes(example: Example, tokenizer: str) -> np.ndarray:
    """[words, _SHAPE_FEATURES] uint8. All 0 in a sentence whose words are not runs of letters and digits."""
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
    out = np.zeros((bounds[-1], _SHAPE_FEATURES), np.uint8)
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
                out[word, 2] = min(letters, 20)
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
