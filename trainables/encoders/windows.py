"""Packing whole sentences into a transformer's fixed number of tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainables.context import Arrays
from trainables.encoders.transfer import staged


class Windows(NamedTuple):
    """The arrays are [windows, size]."""

    ids: np.ndarray
    sentence: np.ndarray  # each token's sentence, numbered through the batch; -1 in the padding
    offset: np.ndarray  # its place in that sentence
    segment: np.ndarray  # 0 and 1 by turns
    counts: list[int]  # sentences of each document that found a place


class Pass(NamedTuple):
    """Windows of similar length, which go through the transformer together."""

    ids: Tensor  # [windows, tokens]
    segment: Tensor
    attended: Tensor  # false in the padding
    pooled: Tensor  # the tokens that make up sentences' vectors, as indices into the flattened windows
    sentence: Tensor  # that of each of those tokens
    sizes: Tensor  # [sentences of the batch] how many of them each has, and at least 1


def pack_windows(documents: Sequence[Arrays], size: int, truncate: bool, pad: int) -> Windows:
    """A sentence that no window can hold keeps its start and its closing token."""
    windows: list[list[np.ndarray]] = []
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
    return _lay_out(windows, size, pad, counts)


def split_passes(windows: Windows, tokens: int, first_only: bool, device: torch.device) -> list[Pass]:
    """Passes of about `tokens` tokens, ready to be copied to `device`. `first_only` pools just each [CLS]."""
    lengths, passes = (windows.sentence >= 0).sum(axis=1), []
    count = min(len(lengths), math.ceil(lengths.sum() / tokens))
    for group in np.array_split(np.argsort(lengths, kind="stable"), count):
        ids, sentence, offset, segment = (array[group, : lengths[group].max()] for array in windows[:4])
        attended = sentence >= 0
        pooled = attended & (offset == 0) if first_only else attended
        sizes = np.bincount(sentence[pooled], minlength=sum(windows.counts)).clip(min=1)
        arrays = ids, segment, attended, np.flatnonzero(pooled), sentence[pooled], sizes
        passes.append(Pass(*(staged(array, device) for array in arrays)))
    return passes


def _lay_out(windows: list[list[np.ndarray]], size: int, pad: int, counts: list[int]) -> Windows:
    ids, sentence, offset, segment = (np.full((len(windows), size), fill) for fill in (pad, -1, 0, 0))
    number = 0
    for row, sentences in enumerate(windows):
        end = 0
        for turn, tokens in enumerate(sentences):
            span = row, slice(end, end + len(tokens))
            ids[span], offset[span] = tokens, np.arange(len(tokens))
            sentence[span], segment[span] = number, turn % 2
            end, number = end + len(tokens), number + 1
    return Windows(ids, sentence, offset, segment, counts)
