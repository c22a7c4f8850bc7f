"""The interface of an encoder, and how the arrays that it reads get to its device."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.settings import Settings


class Encoded(NamedTuple):
    """A vector for each sentence of a batch.

    Attributes:
        vectors: [documents, sentences, width], 0 in the padding.
        mask: [documents, sentences], true for the real sentences.
        counts: The sentences encoded: all of a document's, unless the encoder truncates. Read these rather
            than the mask where Python needs the numbers, since reading a tensor waits for the GPU.
    """

    vectors: Tensor
    mask: Tensor
    counts: list[int]

    @classmethod
    def pad(cls, flat: Tensor, counts: Sequence[int]) -> "Encoded":
        """Lay the sentences of a batch out by document.

        Args:
            flat: [sentences of all documents, width], document after document.
            counts: How many of those rows each document has.
        """
        mask = np.arange(max(counts)) < np.array(counts)[:, None]
        rows = to_device(np.flatnonzero(mask), flat.device)
        vectors = flat.new_zeros(mask.size, flat.shape[-1]).index_copy_(0, rows, flat)
        return cls(vectors.unflatten(0, mask.shape), to_device(mask, flat.device), list(counts))

    def replace(self, vectors: Tensor) -> "Encoded":
        """The same sentences with other vectors, whose padding is set to 0.

        Args:
            vectors: [documents, sentences, any width].
        """
        return Encoded(vectors * self.mask[..., None], self.mask, self.counts)

    def mean(self) -> Tensor:
        """[documents, width]: the mean of each document's sentences."""
        return self.vectors.sum(dim=1) / self.mask.sum(dim=1, keepdim=True)


class Component(nn.Module):
    """A module that reads `Example`s, and so moves their arrays to its own device."""

    def tensor(self, array: Any, dtype: torch.dtype | None = None) -> Tensor:
        """Put data on this module's device. A copy to a GPU does not wait for the work queued there.

        Args:
            array: A NumPy array, a tensor or a list of numbers.
            dtype: By default, that of the data.
        """
        return to_device(array, next(self.parameters()).device, dtype)

    def stage(self, arrays: Any) -> Any:
        """For `collate`: every field as a tensor on the host, in pinned memory if the module is on a GPU.

        Args:
            arrays: A named tuple of NumPy arrays, or of such tuples.
        """
        tensors = _map_fields(torch.from_numpy, arrays)
        return _map_fields(Tensor.pin_memory, tensors) if next(self.parameters()).is_cuda else tensors

    def tensors(self, fields: Any) -> Any:
        """For `forward`: every field on this module's device. A copy to a GPU does not wait.

        Args:
            fields: The result of `stage`.
        """
        weight = next(self.parameters())
        if weight.is_cpu:
            return fields
        return _map_fields(lambda tensor: tensor.to(weight.device, non_blocking=weight.is_cuda), fields)

    def collate(self, examples: Sequence[Example]) -> Any:
        """The part of `forward` that needs no weights, such as tokenising. Defining it is optional.

        On a GPU a thread calls it one step ahead, so it must not use the device or draw random numbers.
        `forward` gets the result from `collated`.

        Args:
            examples: A batch of documents.
        """
        return None

    def collated(self, examples: Sequence[Example]) -> Any:
        """The result of `collate`, which is computed now unless it was prefetched.

        Args:
            examples: The batch, as `forward` received it.
        """
        if isinstance(examples, Prefetched) and self in examples.collated:
            return examples.collated[self]
        return self.collate(examples)


class Encoder(Component):
    """Gives each sentence a vector. A document's vectors must not depend on the rest of its batch.

    A subclass sets `width` and defines `forward`, and has at least one parameter.

    Args:
        config: An instance of the subclass's `Config`, filled from the trial's parameters.
        context: The training documents, and a place for what is derived from them.

    Attributes:
        Config: A frozen dataclass of the encoder's settings, which a study can set or search.
        width: The length of a sentence's vector.
    """

    Config: ClassVar[type[Settings]] = Settings
    width: int

    def __init__(self, config: Any, context: Context) -> None:
        super().__init__()
        self.config = config

    def forward(self, examples: Sequence[Example]) -> Encoded:
        """Encode the sentences of some documents.

        Args:
            examples: A batch of documents.
        """
        raise NotImplementedError

    def pool(self, encoded: Encoded) -> Tensor:
        """[documents, width]: one vector for a whole text, by default the mean of its sentences'.

        Args:
            encoded: The result of `forward`.
        """
        return encoded.mean()

    def parameter_groups(self) -> list[dict[str, Any]]:
        """torch's optimiser groups, for the parameters that need settings of their own, such as an `lr`."""
        return []


class Prefetched(list[Example]):
    """A batch's documents, together with what each component's `collate` has made of them."""

    def __init__(self, examples: Sequence[Example], components: Iterable[Component]) -> None:
        super().__init__(examples)
        self.collated = {component: component.collate(examples) for component in components}


def _map_fields(function: Callable[[Any], Tensor], fields: Any) -> Any:
    mapped = [_map_fields(function, each) if isinstance(each, tuple) else function(each) for each in fields]
    return type(fields)(*mapped)


def to_device(array: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy to a device without waiting for it. An ordinary copy to a GPU first lets all queued work finish.

    torch keeps the pinned memory alive until the copy is done.
    """
    return staged(array, device, dtype).to(device, non_blocking=device.type == "cuda")


def staged(array: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor on the host: in pinned memory if it is bound for a GPU, which can then read it by itself."""
    tensor = torch.as_tensor(array, dtype=dtype)
    return tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor
