"""What a component's `Config` is made of. A study's parameters are checked against these annotations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

Params = dict[str, Any]  # a trial's parameters by name; which there are depends on its model


@dataclass(frozen=True)
class Range:
    """The values that a parameter may take, as in `Annotated[float, Range(0, 1)]`.

    Attributes:
        low: The least value.
        high: Values must lie below it.
        open_low: Whether `low` itself is ruled out.
    """

    low: float
    high: float = math.inf
    open_low: bool = False

    def __contains__(self, value: float) -> bool:
        return (self.low < value if self.open_low else self.low <= value) and value < self.high

    def __str__(self) -> str:
        lower = f"above {self.low}" if self.open_low else f"at least {self.low}"
        return lower if math.isinf(self.high) else f"{lower} and below {self.high}"


Count = Annotated[int, Range(1)]
Whole = Annotated[int, Range(0)]
Positive = Annotated[float, Range(0, open_low=True)]
Weight = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]
FileName = Annotated[str, "file"]  # a study resolves it, and hashes its content rather than its path
ModelName = Annotated[str, "model"]  # a Hugging Face name, or a folder


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A model, its encoder and its training each take their own fields from one flat set of parameters."""

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """The settings among `params`, with the defaults for the rest.

        Args:
            params: A trial's parameters. Those that are not fields of this class are passed over.
        """
        return cls(**{field.name: params[field.name] for field in fields(cls) if field.name in params})

    def ignored(self) -> dict[str, str]:
        """The fields that have no effect, given the others, each with the reason."""
        return {}
