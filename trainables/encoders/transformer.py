"""Any Hugging Face encoder, reading `[CLS] sentence [SEP]` after one another, as BertSum does.

A document's sentences are packed whole into *windows* of a fixed number of tokens. Windows of similar length
are padded together, and go through the transformer in one *pass*. What comes out is a vector for each
sentence, or else for each of ROUGE's words.
"""

import itertools
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from trainables.context import Arrays, Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.base import Encoded, Encoder, staged
from trainables.encoders.pretrained import load_architecture, load_pretrained, load_tokenizer
from trainables.errors import InputError
from trainables.formats import digest, file_digest
from trainables.model_folder import WEIGHTS
from trainables.rouge.tokenizers import BREAK, get_tokenizer
from trainables.settings import Count, ModelName, Positive, Settings, Share

_POSITIONS = 128  # sentences with an embedding of their position; later ones share the last
_CPU_TOKENS, _GPU_TOKENS = 1024, 16_384  # in a pass
_BUCKET = 16  # a pass's length is a multiple of this, since a CPU's bf16 kernels are compiled for each shape
_FULL_ATTENTION = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
# All but cuDNN's, which plans anew for each shape of a pass.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class _Sentence(NamedTuple):
    """A sentence's tokens, and which of their states are added to which rows of the result."""

    ids: np.ndarray
    taken: np.ndarray  # places in `ids`
    rows: np.ndarray


class _Pass(NamedTuple):
    """Windows of similar length, which go through the transformer together."""

    ids: Tensor  # [windows, tokens]
    segment: Tensor  # 0 and 1 for sentences by turns
    attended: Tensor  # false in the padding
    taken: Tensor  # as in `_Sentence`, but places in the flattened windows
    rows: Tensor


class Packed(NamedTuple):
    """A batch that is ready for `TransformerEncoder.read`."""

    passes: list[_Pass]
    sizes: Tensor  # [rows of the result] how many tokens each is the mean of, and at least 1


class TransformerEncoder(Encoder):
    """`encoder: transformer`."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Settings):
        pretrained: ModelName = "google-bert/bert-base-uncased"
        window: Count = 512  # tokens
        overflow: Literal["windows", "truncate"] = "windows"  # truncating hides late sentences
        pooling: Literal["cls", "mean"] = "cls"
        frozen: bool = False
        pretrained_lr: Positive | None = None  # by default, `lr`
        pretrained_dropout: Share | None = None  # by default, the model's own; 0 is much faster on a CPU
        gradient_checkpointing: bool = False
        trained_layers: Count | None = None  # the top ones; by default all, and the embeddings

        def ignored(self) -> dict[str, str]:
            unused = ("pretrained_lr", "pretrained_dropout", "gradient_checkpointing", "trained_layers")
            return dict.fromkeys(unused if self.frozen else (), "the encoder is frozen")

    def __init__(self, config: Config, context: Context) -> None:
        super().__init__(config, context)
        self.revision = context.revisions.get(config.pretrained)
        folder = context.asset("transformer", (config.pretrained, self.revision), self._save_tokenizer)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
        self.special = json.loads((folder / "special.json").read_bytes())
        if context.fresh:
            self.body = load_pretrained(config.pretrained, self.revision)
        else:
            self.body = load_architecture(folder)
        self.window = min(config.window, self.special["longest"], _usable_positions(self.body))
        self.body.requires_grad_(not config.frozen and not config.trained_layers)
        if config.trained_layers and not config.frozen:
            _layers(self.body, config.pretrained)[-config.trained_layers :].requires_grad_(True)
        if config.gradient_checkpointing and not config.frozen:
            if not self.body.supports_gradient_checkpointing:
                raise InputError(f"{config.pretrained} does not support gradient_checkpointing.")
            self.body.activation_checkpointing_enable({"use_reentrant": False})
        if config.pretrained_dropout is not None:
            for module in self.body.modules():
                if isinstance(module, nn.Dropout):
                    module.p = config.pretrained_dropout
        self.width, self._is_eager = self.body.config.hidden_size, False
        self.position = nn.Embedding(_POSITIONS, self.width)  # a window does not know where it lies
        nn.init.zeros_(self.position.weight)
        # Keyed by content and not by the training set, so that specialists and folds share them too.
        reading = file_digest(folder / "tokenizer.json"), self.special
        self.pieces = context.memo(reading)
        self.rouge_words = get_tokenizer(context.tokenizer).split
        if config.frozen:
            # A stored model's weights are loaded only once the whole model has been built.
            weights = file_digest(context.initial / WEIGHTS) if context.initial else _fingerprint(self.body)
            recipe = reading, weights, self.window, config.overflow, config.pooling
            self.frozen_vectors = {kind: context.memo(recipe, kind) for kind in ("fp32", "bf16")}

    def forward(self, examples: Sequence[Example]) -> Encoded:
        if self.config.frozen:
            is_mixed = torch.is_autocast_enabled(self.position.weight.device.type)
            cache = self.frozen_vectors["bf16" if is_mixed else "fp32"]
            stored = [arrays["vectors"] for arrays in cache.get(examples, self._encode_frozen)]
            flat, counts = self.tensor(np.concatenate(stored), torch.float32), [len(v) for v in stored]
        else:
            flat, counts = self._encode(examples)
        encoded = Encoded.pad(flat, counts)
        positions = self.tensor(np.arange(max(counts)).clip(max=_POSITIONS - 1))
        return encoded.replace(encoded.vectors + self.position(positions))

    def collate(self, examples: Sequence[Example]) -> tuple[Packed, list[int]] | None:
        """A frozen encoder reads only the documents that its cache lacks, so nothing is done ahead."""
        return None if self.config.frozen else self._pack(examples)

    def pool(self, encoded: Encoded) -> Tensor:
        """The papers take the first [CLS], but that sees nothing beyond its own window."""
        first = self.config.pooling == "cls" and self.config.overflow == "truncate"
        return encoded.vectors[:, 0] if first else encoded.mean()

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate = self.config.pretrained_lr
        return [{"params": list(self.body.parameters()), "lr": rate}] if rate else []

    def pack_words(self, examples: Sequence[Example], chosen: Sequence[np.ndarray]) -> Packed:
        """Pack a batch so that `read` gives a row for each of its words: the state of the word's first token.

        Args:
            examples: A batch of documents.
            chosen: The sentences of each that are read, ascending. The rows of all other words are 0.
        """
        documents, words = [], 0
        for example, numbers in zip(examples, chosen, strict=True):
            whole, sentences = example.sentences, []
            texts = [whole[s].replace(BREAK, " ") for s in numbers]
            encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
            for s, text, encoding in zip(numbers, texts, encodings, strict=True):
                ids = self._fit(np.array([self.special["cls"], *encoding.ids, self.special["sep"]]))
                first = 1 + first_tokens(text, [end for _, end in encoding.offsets], self.rouge_words)
                rows = words + np.arange(*example.bounds[s : s + 2])
                fits = first < len(ids) - 1
                sentences.append(_Sentence(ids, first[fits], rows[fits]))
            documents.append(sentences)
            words += len(example.words)
        return self._packed(documents, words)

    def read(self, packed: Packed) -> Tensor:
        """[rows, width], in fp32."""
        sizes = self.tensor(packed.sizes)
        sums = torch.zeros(len(sizes), self.width, device=sizes.device)
        if sizes.is_cpu and torch.is_autocast_enabled("cpu") and not self._is_eager:
            self.body.set_attn_implementation("eager")  # in bf16 on a CPU, it outruns torch's fused kernel
            self._is_eager = True
        for windows in packed.passes:
            ids, segment, attended, taken, rows = map(self.tensor, windows)
            inputs = {"input_ids": ids, "attention_mask": _attention_mask(self.body, attended)}
            if getattr(self.body.config, "type_vocab_size", 0) > 1:
                inputs["token_type_ids"] = segment
            with sdpa_kernel(_ATTENTION_KERNELS):
                states = self.body(**inputs).last_hidden_state
            sums.index_add_(0, rows, states.flatten(0, 1).index_select(0, taken).float())
        return sums / sizes[:, None]

    def _pack(self, examples: Sequence[Example]) -> tuple[Packed, list[int]]:
        """For a row for each sentence; and how many sentences of each document are read."""
        documents, rows = [], 0
        for arrays in self.pieces.get(examples, lambda missing: [self._tokenize(e) for e in missing]):
            tokens = [*map(self._fit, np.split(arrays["ids"], arrays["lengths"].cumsum()[:-1]))]
            if self.config.overflow == "truncate":
                tokens = tokens[: (np.cumsum([*map(len, tokens)]) <= self.window).sum()]
            pooled = [np.arange(1 if self.config.pooling == "cls" else len(ids)) for ids in tokens]
            documents.append(
                [_Sentence(tokens[s], at, np.full(len(at), rows + s)) for s, at in enumerate(pooled)]
            )
            rows += len(tokens)
        return self._packed(documents, rows), [*map(len, documents)]

    def _fit(self, ids: np.ndarray) -> np.ndarray:
        """A sentence that no window can hold keeps its start and its closing token."""
        return ids if len(ids) <= self.window else np.append(ids[: self.window - 1], ids[-1])

    def _packed(self, documents: list[list[_Sentence]], rows: int) -> Packed:
        device = self.position.weight.device
        windows = [window for document in documents for window in _windows(document, self.window)]
        windows.sort(key=_tokens, reverse=True)
        passes, start = [], 0
        while start < len(windows):
            length = min(math.ceil(_tokens(windows[start]) / _BUCKET) * _BUCKET, self.window)
            end = start + max((_GPU_TOKENS if device.type == "cuda" else _CPU_TOKENS) // length, 1)
            passes.append(_pad(windows[start:end], length, self.special["pad"], device))
            start = end
        used = np.concatenate([sentence.rows for document in documents for sentence in document])
        return Packed(passes, staged(np.bincount(used, minlength=rows).clip(min=1), device))

    def _encode(self, examples: Sequence[Example]) -> tuple[Tensor, list[int]]:
        packed, counts = self.collated(examples) or self._pack(examples)
        return self.read(packed), counts

    @torch.no_grad()
    def _encode_frozen(self, examples: list[Example]) -> list[Arrays]:
        self.body.eval()
        flat, counts = self._encode(examples)
        return [{"vectors": vectors.numpy()} for vectors in flat.half().cpu().split(counts)]

    def _tokenize(self, example: Example) -> Arrays:
        encodings = self.tokenizer.encode_batch_fast(list(example.sentences), add_special_tokens=False)
        sentences = [[self.special["cls"], *encoding.ids, self.special["sep"]] for encoding in encodings]
        lengths = np.array([len(sentence) for sentence in sentences])
        return {"ids": np.concatenate(sentences).astype(np.int32), "lengths": lengths}

    def _save_tokenizer(self, train: Split, folder: Path) -> None:
        """Store all of the pretrained model but its weights, so that a saved model loads offline."""
        name = self.config.pretrained
        config, tokenizer = load_tokenizer(name, self.revision)
        if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
            raise InputError(f"{name} has no [CLS] or [SEP] token: name an encoder of the BERT family.")
        config.save_pretrained(folder)
        tokenizer.backend_tokenizer.no_truncation()
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
        special = {token: getattr(tokenizer, f"{token}_token_id") or 0 for token in ("cls", "sep", "pad")}
        special["longest"] = min(tokenizer.model_max_length, config.max_position_embeddings)
        (folder / "special.json").write_text(json.dumps(special))


def first_tokens(text: str, ends: list[int], split: Callable[[str], list[bytes]]) -> np.ndarray:
    """For each of ROUGE's words, the token in which it begins; `len(ends)` if it lies after the last.

    The two tokenisers cut a text differently, but both keep its letters in order, so those are counted.

    Args:
        text: A sentence.
        ends: The character at which each of its tokens ends.
        split: Gives ROUGE's words of a text.
    """
    in_tokens = [sum(map(len, split(text[start:end]))) for start, end in itertools.pairwise([0, *ends])]
    before_words = np.cumsum([0, *map(len, split(text))])[:-1]
    return np.searchsorted(np.cumsum(in_tokens), before_words, side="right")


def _windows(document: list[_Sentence], size: int) -> list[list[_Sentence]]:
    """Its sentences, whole and in order, in windows of at most `size` tokens."""
    windows: list[list[_Sentence]] = []
    used = size
    for sentence in document:
        if used + len(sentence.ids) > size:
            windows.append([])
            used = 0
        windows[-1].append(sentence)
        used += len(sentence.ids)
    return windows


def _tokens(window: list[_Sentence]) -> int:
    return sum(len(sentence.ids) for sentence in window)


def _pad(windows: list[list[_Sentence]], length: int, pad: int, device: torch.device) -> _Pass:
    """The windows as one pass, ready to be copied to `device`."""
    shape = len(windows), length
    ids, segment, attended = np.full(shape, pad), np.zeros(shape, np.int64), np.zeros(shape, bool)
    taken, rows = [], []
    for w, window in enumerate(windows):
        start = 0
        for turn, sentence in enumerate(window):
            span = w, slice(start, start + len(sentence.ids))
            ids[span], segment[span], attended[span] = sentence.ids, turn % 2, True
            taken.append(w * length + start + sentence.taken)
            rows.append(sentence.rows)
            start += len(sentence.ids)
    arrays = ids, segment, attended, np.concatenate(taken), np.concatenate(rows)
    return _Pass(*(staged(array, device) for array in arrays))


def _layers(model: Any, name: str) -> nn.ModuleList:
    """A transformer's layers, from the bottom up. Each architecture has a name of its own for their list."""
    for module in model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return module
    raise InputError(f"{name} has no list of separate layers, so trained_layers cannot be set.")


def _usable_positions(model: Any) -> int:
    """RoBERTa and its kin number positions from after the padding's: of their 514, 512 are left."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return model.config.max_position_embeddings - (0 if padding is None else padding + 1)


def _attention_mask(model: Any, attended: torch.Tensor) -> torch.Tensor:
    """The mask for these [windows, tokens], in a form that does not stall a GPU, where there is one.

    Given two dimensions, transformers waits for the GPU to learn whether any token is padding. It takes a
    mask of four dimensions as it is, but that is right only where all layers attend to all tokens.
    """
    if model.config.model_type not in _FULL_ATTENTION:
        return attended.long()
    bias = torch.zeros_like(attended, dtype=torch.float32).masked_fill_(~attended, -torch.inf)
    return bias[:, None, None, :]


def _fingerprint(model: Any) -> str:
    """A hash of a few numbers of each weight, but for the pooler's: it is unused, and may be random."""
    weights = (weight for name, weight in model.named_parameters() if "pooler" not in name)
    return digest([weight.flatten()[-16:].tolist() for weight in weights])
