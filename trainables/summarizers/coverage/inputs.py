"""A batch of documents as the arrays that the network reads. None of them depends on a document's reference.

A word is described by where the document repeats it, by what the training set knows of it, and by its
*shape*: how it is written and the punctuation around it, both of which ROUGE's stems leave out.

What is slow to find is cached for each document, as a few bytes a word. The features themselves would take
ten times the space, so each batch's are laid out from those.
"""

import functools
import itertools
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
        self._memo = context.memo("coverage", 2, assets, self.tokenizer, neighbours)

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
        stem_features, stem_starts = self._describe(documents, folds, 1, self.widths.stem)
        bigram_features, bigram_starts = self._describe(documents, folds, 2, self.widths.bigram)
        grams, shapes = _joined(documents, "grams", np.int32), _joined(documents, "shapes", np.uint8)
        idf, stem_row = _joined(documents, "idf", np.float32), _joined(documents, "embedding", np.int64)
        features, (sentence, stem, bigram), surroundings, phrase, in_phrase, stem_scale = _lay_out(
            grams,
            shapes,
            idf,
            np.array(counts),
            lengths,
            stem_starts,
            bigram_starts,
            stem_features,
            bigram_features,
        )
        ones, sentence_length = np.ones(len(grams), np.int64), lengths.reshape(-1, 1).astype(np.float32)
        document_features = np.zeros((len(documents), 0), np.float32)
        if self.neighbours:
            document_features = _joined(documents, "neighbourhood", np.float32)
        return Inputs(
            features=features,
            sentence=Bags.of(sentence, ones, lengths.size),
            stem=Bags.of(stem, ones, len(stem_row)),
            bigram=Bags.of(bigram, ones, len(bigram_features)),
            surroundings=Bags.of(surroundings, 4 * ones, lengths.size + 3 * len(stem_row)),
            phrase=Bags.of(phrase, in_phrase, len(grams)),
            stem_features=stem_features,
            stem_row=stem_row * (stem_row <= self.embedded),
            stem_scale=stem_scale,
            bigram_features=bigram_features,
            sentence_length=sentence_length,
            sentence_scale=1 / np.maximum(sentence_length, 1),
            document_features=document_features,
        )

    def _describe(
        self, documents: list[Arrays], folds: Sequence[int | None], order: int, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """[grams, width] with what the training set says of each; and where each document's grams start."""
        rows = [each[f"priors{order}"] for each in documents]
        starts = np.array([0, *itertools.accumulate(map(len, rows))])
        features = np.zeros((starts[-1], width), np.float32)
        if self.use_priors:
            priors = [self.priors.look_up(own, order, fold) for own, fold in zip(rows, folds, strict=True)]
            features[:, :PRIOR_FEATURES] = np.concatenate(priors)
        if self.neighbours:
            near = _joined(documents, f"neighbours{order}", np.float32)
            features[:, PRIOR_FEATURES : PRIOR_FEATURES + GRAM_FEATURES] = near
        return features, starts

    def _analyse(self, whole: Example, sentences: int) -> Arrays:
        """What is cached of a document. It holds for any fold, and for any size of the embedding."""
        example, stems, bigrams = GramDocument.of(whole, sentences)
        rows, idf = self.vocabulary.look_up(stems.keys, len(self.vocabulary.stems))
        rows[0] = 0
        arrays = {
            "grams": narrowed(np.stack([stems.at, bigrams.at], axis=1)),
            "shapes": word_shapes(example, self.tokenizer),
            "embedding": narrowed(rows),
            "idf": idf,
            "priors1": narrowed(self.priors.rows(stems, 1)),
            "priors2": narrowed(self.priors.rows(bigrams, 2)),
        }
        if self.neighbours:
            near = self.neighbours.of(whole)
            arrays["neighbourhood"] = near.describe(self.priors.log_reference_length)[None]
            arrays["neighbours1"] = near.gram_features(stems, 1)
            arrays["neighbours2"] = near.gram_features(bigrams, 2)
        return arrays


def _joined(documents: list[Arrays], name: str, dtype: type) -> np.ndarray:
    return np.concatenate([each[name] for each in documents], dtype=dtype)


@kernel
def _lay_out(
    grams: np.ndarray,  # [words, 2] the stem and the bigram at each word, numbered within its document
    shapes: np.ndarray,
    idf: np.ndarray,  # [stems]
    counts: np.ndarray,  # [documents] of the sentences
    lengths: np.ndarray,  # [documents, longest] of those
    stem_starts: np.ndarray,
    bigram_starts: np.ndarray,
    stem_features: np.ndarray,
    bigram_features: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Number the grams through the batch, describe each word, and fill in the rest of the grams' features.

    Returns:
        features: [words, features].
        places: [3, words] each one's sentence, stem and bigram.
        surroundings: [4 · words] the rows of those bags.
        phrase: The rows of those bags.
        in_phrase: [2 · words] their sizes.
        stem_scale: [stems, 1].
    """
    words, stems, width = len(grams), len(idf), bigram_features.shape[1]
    stem_scale = np.ones((stems, 1), np.float32)
    around = WORD_FEATURES + _SHAPE_FEATURES
    features, places = np.empty((words, around + 2 * width), np.float32), np.empty((3, words), np.int64)
    surroundings, phrase = np.empty(4 * words, np.int64), np.empty(2 * words, np.int64)
    in_phrase, end, filled = np.ones(2 * words, np.int64), 0, 0
    for d in range(len(lengths)):
        bounds = np.zeros(counts[d] + 1, np.int32)
        for s in range(counts[d]):
            bounds[s + 1] = bounds[s] + lengths[d, s]
        first, end, no_stem, no_bigram, known = end, end + bounds[-1], stem_starts[d], bigram_starts[d], 0
        own_stems, own_bigrams = grams[first:end, 0].copy(), grams[first:end, 1].copy()
        stem_uses = _note_uses(own_stems, stem_features[no_stem : stem_starts[d + 1]], width)
        _note_uses(own_bigrams, bigram_features[no_bigram : bigram_starts[d + 1]], width)
        repeats, sentence, _, _ = word_features(own_stems, bounds, idf[no_stem:])
        for t in range(first, end):
            stem, bigram = no_stem + grams[t, 0], no_bigram + grams[t, 1]
            ending = grams[t - 1, 1]  # the bigram that ends here; a document's last word starts none
            for f in range(WORD_FEATURES):
                features[t, f] = repeats[t - first, f]
            for f in range(_SHAPE_FEATURES):
                features[t, WORD_FEATURES + f] = shapes[t, f]
            features[t, WORD_FEATURES + 2] = shapes[t, 2] / 5 - 1 if shapes[t, 2] else 0.0
            for f in range(width):
                features[t, around + f] = bigram_features[no_bigram + ending, f]
                features[t, around + width + f] = bigram_features[bigram, f]
            if stem > known:  # its first use
                known, stem_scale[stem, 0] = stem, 1 / np.sqrt(stem_uses[grams[t, 0]])
                for f in range(_SPELLING_FEATURES):
                    stem_features[stem, width + f] = features[t, WORD_FEATURES + f]
            places[0, t], places[1, t], places[2, t] = (
                d * lengths.shape[1] + sentence[t - first],
                stem,
                bigram,
            )
            before, after = grams[t - 1, 0] if ending else 0, grams[t + 1, 0] if grams[t, 1] else 0
            surroundings[4 * t] = places[0, t]
            surroundings[4 * t + 1] = lengths.size + no_stem + before
            surroundings[4 * t + 2] = lengths.size + stems + stem
            surroundings[4 * t + 3] = lengths.size + 2 * stems + no_stem + after
            phrase[filled], phrase[filled + 1], in_phrase[2 * t + 1] = t, t + 1, grams[t, 1] > 0
            filled += 1 + in_phrase[2 * t + 1]
    return features, places, surroundings, phrase[:filled], in_phrase, stem_scale


@kernel
def _note_uses(at: np.ndarray, features: np.ndarray, width: int) -> np.ndarray:
    """Count one document's grams, and fill in the last two of their first `width` features."""
    uses = np.zeros(len(features), np.float32)
    for gram in at:
        uses[gram] += 1
    for gram in range(1, len(uses)):
        features[gram, width - 2] = np.log(uses[gram])
    features[0, width - 1] = 1  # no gram
    return uses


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
