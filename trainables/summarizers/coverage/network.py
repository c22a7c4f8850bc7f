"""From a document's words and sentence vectors to what its reference will hold."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainables.encoders.base import Encoded
from trainables.summarizers.coverage.inputs import Inputs, Widths

# The network predicts whether the reference holds a gram at least so many times.
STEM_LEVELS = (1, 2, 3, 4, 6, 9, 14, 22, 35, 56)
BIGRAM_LEVELS = (1, 2, 4)
_EXPECTATIONS = 5
_REFINING = 0.3  # of a word's update, which sums three states and would otherwise drown its own


class Logits(NamedTuple):
    """What one network predicts of a batch."""

    stems: Tensor  # [stems, STEM_LEVELS] that the reference holds it at least so many times
    bigrams: Tensor  # [bigrams, BIGRAM_LEVELS] the same
    sentences: Tensor  # [documents, sentences] that the oracle picks it
    length: Tensor  # [documents] the logarithm of the reference's length, less the training set's mean


class Network(nn.Module):
    """Information flows from words to stems and sentences, along the document, and back to the words."""

    def __init__(
        self,
        rows: int,
        features: Widths,
        sentence_width: int,
        width: int,
        dropout: float,
        recurrent: bool,
        refinements: int,
    ) -> None:
        super().__init__()
        sentence_width += features.document
        self.embedding = nn.Embedding(rows, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.dropout = nn.Dropout(dropout)
        self.describe_stem = nn.Linear(features.stem, width)
        self.describe_word = nn.Linear(features.word, width, bias=False)
        self.as_before = nn.Linear(width, width, bias=False)
        self.as_after = nn.Linear(width, width, bias=False)
        self.in_sentence = nn.Linear(sentence_width, width)
        self.mix_stem = nn.Linear(2 * width, width)
        self.mix_sentence = nn.Linear(sentence_width + width, width)
        self.along = _BothWays(width) if recurrent else None
        self.in_document = nn.Linear(width, width)
        self.in_phrase = nn.Linear(2 * width, width, bias=False)
        self.refinements = nn.ModuleList(_Refinement(width) for _ in range(refinements))
        self.stem_output = _head(2 * width + features.stem, width, len(STEM_LEVELS))
        self.bigram_rate = nn.Linear(width, len(BIGRAM_LEVELS))
        self.bigram_output = nn.Linear(features.bigram, len(BIGRAM_LEVELS))
        self.sentence_output = _head(2 * width + _EXPECTATIONS, width, 1)
        self.length_output = nn.Linear(width + 1 + features.document, 1)
        with torch.no_grad():
            self.bigram_output.bias.copy_(-3.5 - torch.arange(len(BIGRAM_LEVELS)))  # about the base rates
            self.length_output.weight.zero_()

    def forward(self, inputs: Inputs[Tensor], encoded: Encoded, word_states: Tensor | None = None) -> Logits:
        """Predict the references of a batch.

        Args:
            inputs: Its words, stems and bigrams.
            encoded: Its sentences.
            word_states: [words, width] to add to each word's description, in the order of `inputs`.
        """
        shape, documents = encoded.mask.shape, inputs.document_features
        vectors = encoded.vectors.flatten(0, 1)
        if documents.shape[1]:
            vectors = torch.cat([vectors, documents[:, None].expand(*shape, -1).flatten(0, 1)], dim=1)
        stems = self.dropout(self.embedding(inputs.stem_row)) + self.describe_stem(inputs.stem_features)
        surroundings = [self.in_sentence(vectors), self.as_before(stems), stems, self.as_after(stems)]
        words = inputs.surroundings.sum(torch.cat(surroundings))
        words = words.addmm_(inputs.features, self.describe_word.weight.T)
        if word_states is not None:
            words += word_states
        words = words.relu_()

        stems = self.mix_stem(torch.cat([stems, _by_stem(words, inputs)], dim=1)).relu_()
        words = inputs.stem.sum(stems).add_(words)
        sentences = self.mix_sentence(torch.cat([vectors, _by_sentence(words, inputs)], dim=1)).relu_()
        if self.along:
            sentences = sentences + self.along(sentences.unflatten(0, shape), encoded.mask).flatten(0, 1)

        phrases = inputs.phrase.sum(words).view(len(words), self.in_phrase.in_features)
        words = inputs.sentence.sum(self.in_document(sentences))
        words = words.addmm_(phrases, self.in_phrase.weight.T).relu_()
        for refine in self.refinements:
            words, stems, sentences = refine(words, stems, sentences, inputs)

        stem_logits = self.stem_output(torch.cat([stems, _by_stem(words, inputs), inputs.stem_features], 1))
        # Each use of a bigram is one more chance that it is copied, so the rates of its uses add up.
        rates = inputs.bigram.pool(self.bigram_rate(words).clamp(-20, 20).exp())
        bigram_logits = (rates + 1e-9).log() + self.bigram_output(inputs.bigram_features)
        pooled = _by_sentence(words, inputs)
        described = [sentences, pooled, _expectations(stem_logits, bigram_logits, inputs)]
        sentence_logits = self.sentence_output(torch.cat(described, dim=1)).view(shape)

        whole = encoded.replace(sentences.unflatten(0, shape)).mean()
        size = inputs.sentence_length.view(shape).sum(dim=1, keepdim=True).log1p()
        length = self.length_output(torch.cat([whole / 4, size - 7, documents], dim=1)).squeeze(1)
        return Logits(stem_logits, bigram_logits, sentence_logits, length)


class _Refinement(nn.Module):
    """One more exchange. A sentence learns how the other uses of its stems look in their own contexts."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Linear(2 * width, width)
        self.sentence = nn.Linear(2 * width, width)
        self.word = nn.Linear(width, width)

    def forward(
        self, words: Tensor, stems: Tensor, sentences: Tensor, inputs: Inputs[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        stems = stems + self.stem(torch.cat([stems, _by_stem(words, inputs)], dim=1)).relu_()
        at_words = inputs.stem.sum(stems)
        pooled = _by_sentence(at_words, inputs)
        sentences = sentences + self.sentence(torch.cat([sentences, pooled], dim=1)).relu_()
        update = inputs.sentence.sum(sentences).add_(at_words).add_(self.word(words)).relu_()
        return words.add(update, alpha=_REFINING), stems, sentences


class _BothWays(nn.Module):
    """A bidirectional LSTM that needs no packing, which is slow on a CPU: the padding always comes last."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.onward = nn.LSTM(width, width, batch_first=True)
        self.backward = nn.LSTM(width, width, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - positions, positions)
        mirror = mirror[:, :, None].expand_as(states)
        return self.onward(states)[0] + self.backward(states.gather(1, mirror))[0].gather(1, mirror)


def _head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    first, last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
    nn.init.constant_(last.bias, -2.5)  # about the base rate
    return nn.Sequential(first, nn.ReLU(inplace=True), last)


def _expectations(stem_logits: Tensor, bigram_logits: Tensor, inputs: Inputs[Tensor]) -> Tensor:
    """[sentences, _EXPECTATIONS] each one's expected matches, a word and in all; and its length."""
    stems = stem_logits[:, 0].sigmoid().index_select(0, inputs.stem.rows)
    bigrams = bigram_logits[:, 0].sigmoid().index_select(0, inputs.bigram.rows)
    shares = _by_sentence(torch.stack([stems, bigrams], dim=1), inputs)
    length = inputs.sentence_length
    return torch.cat([5 * shares, (shares * length).log1p(), length.log1p() - 3], dim=1)


def _by_stem(words: Tensor, inputs: Inputs[Tensor]) -> Tensor:
    return inputs.stem.pool(words).mul_(inputs.stem_scale)


def _by_sentence(words: Tensor, inputs: Inputs[Tensor]) -> Tensor:
    return inputs.sentence.pool(words).mul_(inputs.sentence_scale)
