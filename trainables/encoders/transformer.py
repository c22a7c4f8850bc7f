"""Any Hugging Face encoder, reading `[CLS] sentence [SEP]` after one another, as BertSum does.

A document's sentences are packed whole into *windows* of a fixed number of tokens. Windows of similar length
are padded together, and go through the transformer in one *pass*.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from trainables.context import Arrays, Context
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.encoders.base import Encoded, Encoder, staged
from trainables.encoders.pretrained import load_architecture, load_pretrained, load_tokenizer
from trainables.errors import InputError
from trainables.formats import digest, file_digest
from trainables.model_folder import WEIGHTS
from trainables.settings import Count, ModelName, Positive, Settings, Share

_POSITIONS = 128  # sentences with an embedding of their position; later ones share the last
_CPU_TOKENS, _GPU_TOKENS = 2048, 16_384  # in a pass
_FULL_ATTENTION = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")

_Window = list[np.ndarray]  # the token ids of each of its sentences


class _Pass(NamedTuple):
    """Windows of similar length, which go through the transformer together."""

    ids: Tensor  # [windows, tokens]
    segment: Tensor  # 0 and 1 for sentences by turns
    attended: Tensor  # false in the padding
    pooled: Tensor  # the tokens that make up sentences' vectors, as indices into the flattened windows
    sentence: Tensor  # that of each of those tokens
    sizes: Tensor  # [sentences of the batch] how many of them each has, and at least 1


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

        def ignored(self) -> dict[str, str]:
            unused = ("pretrained_lr", "pretrained_dropout", "gradient_checkpointing") if self.frozen else ()
            return dict.fromkeys(unused, "the encoder is frozen")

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
        self.body.requires_grad_(not config.frozen)
        if config.gradient_checkpointing and not config.frozen:
            if not self.body.supports_gradient_checkpointing:
                raise InputError(f"{config.pretrained} does not support gradient_checkpointing.")
            self.body.activation_checkpointing_enable({"use_reentrant": False})
        if config.pretrained_dropout is not None:
            for module in self.body.modules():
                if isinstance(module, nn.Dropout):
                    module.p = config.pretrained_dropout
        self.width = self.body.config.hidden_size
        self.position = nn.Embedding(_POSITIONS, self.width)  # a window does not know where it lies
        nn.init.zeros_(self.position.weight)
        # Keyed by content and not by the training set, so that specialists and folds share them too.
        reading = file_digest(folder / "tokenizer.json"), self.special
        self.pieces = context.memo(reading)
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

    def collate(self, examples: Sequence[Example]) -> tuple[list[_Pass], list[int]] | None:
        """A frozen encoder reads only the documents that its cache lacks, so nothing is done ahead."""
        return None if self.config.frozen else self._pack(examples)

    def pool(self, encoded: Encoded) -> Tensor:
        """The papers take the first [CLS], but that sees nothing beyond its own window."""
        first = self.config.pooling == "cls" and self.config.overflow == "truncate"
        return encoded.vectors[:, 0] if first else encoded.mean()

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate = self.config.pretrained_lr
        return [{"params": list(self.body.parameters()), "lr": rate}] if rate else []

    def _pack(self, examples: Sequence[Example]) -> tuple[list[_Pass], list[int]]:
        config, device = self.config, self.position.weight.device
        documents = self.pieces.get(examples, lambda missing: [self._tokenize(e) for e in missing])
        windows, counts = _pack_windows(documents, self.window, config.overflow == "truncate")
        return _passes(windows, self.special["pad"], config.pooling == "cls", device), counts

    def _encode(self, examples: Sequence[Example]) -> tuple[Tensor, list[int]]:
        passes, counts = self.collated(examples) or self._pack(examples)
        return torch.stack([self._read(windows) for windows in passes]).sum(dim=0), counts

    def _read(self, windows: _Pass) -> Tensor:
        """[sentences of the batch, width], filled in for those that lie in these windows."""
        ids, segment, attended, pooled, sentence, sizes = map(self.tensor, windows)
        inputs = {"input_ids": ids, "attention_mask": _attention_mask(self.body, attended)}
        if getattr(self.body.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = segment
        states = self.body(**inputs).last_hidden_state.flatten(0, 1).index_select(0, pooled).float()
        return states.new_zeros(len(sizes), self.width).index_add(0, sentence, states) / sizes[:, None]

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


def _pack_windows(documents: Sequence[Arrays], size: int, truncate: bool) -> tuple[list[_Window], list[int]]:
    """The windows of a batch, and how many sentences of each document found a place.

    A sentence that no window can hold keeps its start and its closing token.
    """
    windows: list[_Window] = []
    counts = []
    for document in documents:
        used, count = size, 0
        for ids in np.split(document["ids"], document["lengths"].cumsum()[:-1]):
            ids = ids if len(ids) <= size else np.append(ids[: size - 1], ids[-1])
            if used + len(ids) > size:
                if truncate and count:
                    break
                windows.append([])
                used = 0
            windows[-1].append(ids)
            used, count = used + len(ids), count + 1
        counts.append(count)
    return windows, counts


def _passes(windows: list[_Window], pad: int, first_only: bool, device: torch.device) -> list[_Pass]:
    """The windows in passes, ready to be copied to `device`. `first_only` pools just each [CLS]."""
    lengths = np.array([sum(map(len, window)) for window in windows])
    firsts = np.cumsum([0, *map(len, windows)])  # sentences are numbered through the batch
    count = math.ceil(lengths.sum() / (_GPU_TOKENS if device.type == "cuda" else _CPU_TOKENS))
    passes = []
    for group in np.array_split(np.argsort(lengths, kind="stable"), min(count, len(windows))):
        shape = len(group), lengths[group].max()
        ids, sentence, offset, segment = (np.full(shape, fill) for fill in (pad, -1, 0, 0))
        for row, window in enumerate(group):
            end = 0
            for turn, tokens in enumerate(windows[window]):
                span, end = (row, slice(end, end + len(tokens))), end + len(tokens)
                ids[span], offset[span] = tokens, np.arange(len(tokens))
                sentence[span], segment[span] = firsts[window] + turn, turn % 2
        attended = sentence >= 0
        pooled = attended & (offset == 0) if first_only else attended
        sizes = np.bincount(sentence[pooled], minlength=firsts[-1]).clip(min=1)
        arrays = ids, segment, attended, np.flatnonzero(pooled), sentence[pooled], sizes
        passes.append(_Pass(*(staged(array, device) for array in arrays)))
    return passes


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
