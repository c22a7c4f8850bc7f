"""BanditSum's encoder: a BiLSTM over words, their mean, and a BiLSTM over sentences (thesis, §3.1.1).

The words' embeddings may start from a GloVe text file.
"""

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.context import Arrays, Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.base import Encoded, Encoder, staged
from trainables.encoders.vocabulary import MIN_DOCUMENTS, new_sentences
from trainables.errors import InputError
from trainables.settings import Count, FileName, Settings

_WORD = re.compile(r"[\u3040-\u9fff]|[\w\u0300-\u036f\u0900-\u0dff]+|\S")
_LONGEST_SENTENCE = 200  # words
_GROUP, _SMALLEST_GROUP = 96, 24  # sentences of similar length that are padded together


class BiLstm(nn.Module):
    """A bidirectional LSTM that is exact on padded input without packing, which is much slower on a CPU.

    It always runs in fp32. Under autocast cuDNN would use fp16 even where bf16 is asked for, and small
    gradients would vanish, since nothing scales the loss.
    """

    def __init__(self, inputs: int, units: int, layers: int) -> None:
        super().__init__()
        widths = [inputs] + [2 * units] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(width, units, batch_first=True) for width in widths)
        self.backwards = nn.ModuleList(nn.LSTM(width, units, batch_first=True) for width in widths)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        steps = torch.arange(mask.shape[1], device=mask.device)
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        mirror = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - steps, steps)  # padding stays last
        states = states.float()
        with torch.autocast(states.device.type, enabled=False):
            for forward, backward in zip(self.forwards, self.backwards, strict=True):
                ahead, back = forward(states)[0], backward(states[rows, mirror])[0]
                states = torch.cat([ahead, back[rows, mirror]], dim=2)
        return states * mask[..., None]


class _Words(NamedTuple):
    """A batch's words, and its sentences in groups of similar length."""

    rows: Tensor  # [words] into the embedding
    groups: list[tuple[Tensor, Tensor]]  # [sentences, steps] indices into `rows`, and their mask
    places: Tensor  # [sentences] where each sentence lies in the groups


class BiLstmEncoder(Encoder):
    """`encoder: bilstm`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):
        glove: FileName | None = None  # without it, the embeddings start at random
        embedding: Count = 100
        vocabulary: Count = 50_000
        units: Count = 200  # a direction
        word_layers: Count = 1
        sentence_layers: Count = 2

        def ignored(self) -> dict[str, str]:
            return {"embedding": "the GloVe file sets the width"} if self.glove else {}

    def __init__(self, config: Config, context: Context) -> None:
        super().__init__(config, context)
        recipe = (MIN_DOCUMENTS, config.vocabulary, config.embedding, config.glove)
        folder = context.asset("bilstm", recipe, self._choose_words)
        stored = json.loads((folder / "words.json").read_bytes())
        self.rows = {word: row for row, word in enumerate(stored["words"], start=1)}
        self.memo = context.memo(folder.name)
        self.width = 2 * config.units
        # A share of a batch in fewer groups would be padded more than the whole, and a CPU pays for that.
        self.cpu_group = max(_GROUP // context.workers, _SMALLEST_GROUP)
        self.embedding = nn.Embedding(len(self.rows) + 1, stored["width"])
        nn.init.normal_(self.embedding.weight, std=0.4)  # GloVe's scale
        self.over_words = BiLstm(stored["width"], config.units, config.word_layers)
        self.over_sentences = BiLstm(self.width, config.units, config.sentence_layers)
        if context.fresh and config.glove:
            for word, vector in _read_glove(Path(config.glove), self.rows.__contains__):
                self.embedding.weight.data[self.rows[word]] = torch.from_numpy(vector)

    def forward(self, examples: Sequence[Example]) -> Encoded:
        words: _Words = self.collated(examples)
        embedded, means = self.embedding(self.tensor(words.rows)), []
        for group in words.groups:
            at, mask = map(self.tensor, group)
            states = self.over_words(nn.functional.embedding(at, embedded), mask)
            means.append(states.sum(dim=1) / mask.sum(dim=1, keepdim=True))
        encoded = Encoded.pad(torch.cat(means)[self.tensor(words.places)], [len(e) for e in examples])
        return encoded.replace(self.over_sentences(encoded.vectors, encoded.mask))

    def collate(self, examples: Sequence[Example]) -> _Words:
        documents = self.memo.get(examples, lambda missing: [self._number(e) for e in missing])
        rows, lengths = (np.concatenate([d[name] for d in documents]) for name in ("rows", "lengths"))
        starts, order = lengths.cumsum() - lengths, np.argsort(lengths, kind="stable")
        device, groups = self.embedding.weight.device, []
        size = self.cpu_group if device.type == "cpu" else _GROUP
        for group in np.array_split(order, math.ceil(len(order) / size)):
            steps = np.arange(lengths[group].max())
            at = np.minimum(starts[group, None] + steps, len(rows) - 1)
            groups.append((staged(at, device), staged(steps < lengths[group, None], device)))
        return _Words(staged(rows, device), groups, staged(order.argsort(), device))

    def _number(self, example: Example) -> Arrays:
        sentences = [_WORD.findall(text.lower())[:_LONGEST_SENTENCE] or [""] for text in example.sentences]
        rows = [self.rows.get(word, 0) for sentence in sentences for word in sentence]
        return {"rows": np.array(rows, np.int32), "lengths": np.array([len(s) for s in sentences], np.int32)}

    def _choose_words(self, train: Split, folder: Path) -> None:
        documents = Counter[str]()
        for example, is_new in new_sentences(train.sample(20_000)):
            text = " ".join(itertools.compress(example.sentences, is_new))
            documents.update(set(_WORD.findall(text.lower())))
        # Ties go by spelling: in order of appearance, the list would spell out the text.
        common = sorted(word for word, count in documents.items() if count >= MIN_DOCUMENTS)
        words = sorted(common, key=lambda word: -documents[word])[: self.config.vocabulary]
        width = _glove_width(Path(self.config.glove)) if self.config.glove else self.config.embedding
        (folder / "words.json").write_text(json.dumps({"width": width, "words": words}))


def _glove_width(path: Path) -> int:
    for _, vector in _read_glove(path, lambda word: True):
        return len(vector)
    raise InputError(f"The GloVe file {path} has no vectors.")


def _read_glove(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """Lines of a word and its numbers. word2vec's header line, a count and a width, is passed over."""
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            if not width and line.strip().count(" ") < 2:
                continue
            width = width or line.strip().count(" ")
            if wanted(line.partition(" ")[0]):
                word, *values = line.rstrip().rsplit(" ", width)
                if " " in word:
                    continue
                try:
                    vector = np.array(values, np.float32).reshape(width)
                except ValueError as error:
                    expected = f"a word and {width} numbers, as in a GloVe text file"
                    raise InputError(f"{path}, line {number}: expected {expected}.") from error
                yield word, vector
