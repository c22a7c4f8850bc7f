"""From a document's words and sentence vectors to what its reference will hold."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainables.encoders.base import Encoded
from trainables.summarizers.coverage.inputs import FEATURES, GRAM_FEATURES, Inputs

STEM_LEVELS = (1, 2, 3, 4, 6, 9, 14, 22, 35, 56)
BIGRAM_LEVELS = (1, 2, 4)
_EXPECTATIONS = 5


class Logits(NamedTuple):
    stems: Tensor  # [stems, STEM_LEVELS] that the reference holds it at least so many times
    bigrams: Tensor  # [bigrams, BIGRAM_LEVELS] the same
    sentences: Tensor  # [documents, sentences] that the oracle picks it
    length: Tensor  # [documents] the logarithm of the reference's length, less the training set's mean


class Network(nn.Module):
    """Information flows from words to stems and sentences, along the document, and back to the words."""

    def __init__(self, rows: int, sentence_width: int, width: int, dropout: float, recurrent: bool) -> None:
        super().__init__()
        self.embedding = nn.Embedding(rows, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.dropout = nn.Dropout(dropout)
        self.describe_stem = nn.Linear(GRAM_FEATURES, width)
        self.describe_word = nn.Linear(FEATURES, width, bias=False)
        self.in_window = nn.Linear(3 * width, width, bias=False)
        self.in_sentence = nn.Linear(sentence_width, width)
        self.mix_stem = nn.Linear(2 * width, width)
        self.mix_sentence = nn.Linear(sentence_width + width, width)
        self.along = _BothWays(width) if recurrent else None
        self.in_document = nn.Linear(width, width)
        self.in_phrase = nn.Linear(width, width, bias=False)
        self.next_in_phrase = nn.Linear(width, width, bias=False)
        self.stem_output = _head(2 * width + GRAM_FEATURES, width, len(STEM_LEVELS))
        self.bigram_rate = nn.Linear(width, len(BIGRAM_LEVELS))
        self.bigram_output = nn.Linear(GRAM_FEATURES, len(BIGRAM_LEVELS))
        self.sentence_output = _head(2 * width + _EXPECTATIONS, width, 1)
        self.length_output = nn.Linear(width + 1, 1)
        with torch.no_grad():  # about the base rates
            self.stem_output[-1].bias.fill_(-2.5)
            self.bigram_output.bias.copy_(-3.5 - torch.arange(len(BIGRAM_LEVELS)))
            self.sentence_output[-1].bias.fill_(-2.5)
            self.length_output.weight.zero_()

    def forward(self, inputs: Inputs[Tensor], encoded: Encoded) -> Logits:
        stem, sentence = inputs.window[:, 1].contiguous(), inputs.sentence
        vectors, lengths = encoded.vectors.flatten(0, 1), inputs.sentence_length[:, None].float()
        per_stem, per_sentence = inputs.stem_uses.clamp(min=1).rsqrt()[:, None], 1 / lengths.clamp(min=1)

        stems = self.dropout(self.embedding(inputs.stem_row)) + self.describe_stem(inputs.stem_features)
        window = stems.index_select(0, inputs.window.flatten()).view(-1, self.in_window.in_features)
        words = self.in_sentence(vectors).index_select(0, sentence)
        words = (
            words.addmm_(window, self.in_window.weight.T)
            .addmm_(inputs.features, self.describe_word.weight.T)
            .relu_()
        )

        stems = self.mix_stem(torch.cat([stems, _sum(words, stem, len(stems)) * per_stem], dim=1)).relu()
        words = words + stems.index_select(0, stem)
        pooled = _sum(words, sentence, len(vectors)) * per_sentence
        sentences = self.mix_sentence(torch.cat([vectors, pooled], dim=1)).relu()
        if self.along:
            sentences = sentences + self.along(
                sentences.unflatten(0, encoded.mask.shape), encoded.mask
            ).flatten(0, 1)

        has_next = inputs.bigram_uses[inputs.bigram, None] > 0
        following = words.roll(-1, 0) * has_next
        words = (
            self.in_document(sentences)
            .index_select(0, sentence)
            .addmm_(words, self.in_phrase.weight.T)
            .addmm_(following, self.next_in_phrase.weight.T)
            .relu_()
        )

        pooled = _sum(words, stem, len(stems)) * per_stem
        stem_logits = self.stem_output(torch.cat([stems, pooled, inputs.stem_features], dim=1))
        # Each use of a bigram is one more chance that it is copied, so the rates of its uses add up.
        rates = _sum(self.bigram_rate(words).clamp(-20, 20).exp(), inputs.bigram, len(inputs.bigram_uses))
        bigram_logits = (rates + 1e-9).log() + self.bigram_output(inputs.bigram_features)

        matches = torch.stack(
            [
                stem_logits[:, 0].sigmoid().index_select(0, stem),
                bigram_logits[:, 0].sigmoid().index_select(0, inputs.bigram),
            ],
            dim=1,
        )
        matches = _sum(matches, sentence, len(vectors))
        pooled = _sum(words, sentence, len(vectors)) * per_sentence
        described = [sentences, pooled, matches.log1p(), 5 * matches * per_sentence, lengths.log1p() - 3]
        sentence_logits = self.sentence_output(torch.cat(described, dim=1)).view(encoded.mask.shape)

        whole = encoded.replace(sentences.unflatten(0, encoded.mask.shape)).mean()
        size = lengths.view(encoded.mask.shape).sum(dim=1, keepdim=True).log1p() - 7
        return Logits(
            stem_logits,
            bigram_logits,
            sentence_logits,
            self.length_output(torch.cat([whole / 4, size], dim=1))[:, 0],
        )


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
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _sum(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)
