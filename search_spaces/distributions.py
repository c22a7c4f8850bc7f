"""A parameter of a study: a value, or a distribution to search."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

Value = bool | int | float | str | None
Option = Value | list[Value]  # of a choice or a grid
_KINDS = ("uniform", "loguniform", "integers", "choice", "grid", "value")


class Strict(BaseModel):
    """A part of a study file. An unknown key or a value of another type is refused, and never coerced."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Distribution(Strict):
    """What a parameter is drawn from: exactly one of a range, a choice, a grid and a value."""

    uniform: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    """[low, high]."""
    loguniform: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    """[low, high], even on a logarithmic scale. A setting that is a whole number gets whole numbers."""
    integers: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    """[low, high], both included."""
    choice: Annotated[list[Option], Field(min_length=1)] | None = None
    """The sampler picks one. An option may itself be a list."""
    grid: Annotated[list[Option], Field(min_length=1)] | None = None
    """Trials take every combination of the grids in turn, and the best model of each is kept."""
    value: Option = None
    """One value: a list, or one for use with `when`."""
    step: PositiveInt | PositiveFloat | None = None
    """The spacing of the values of `uniform` or `integers`, counted from the low end."""
    start: Option = None
    """The value of the first trial."""
    when: dict[str, Value | list[Option]] = {}
    """Set this parameter only in trials where others have these values."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"a distribution needs exactly one of {', '.join(_KINDS)}")
        if self.is_range and not self.values[0] < self.values[1]:
            raise ValueError(f"a range needs its low end below its high end, but got {self.values}")
        if self.loguniform and self.loguniform[0] <= 0:
            raise ValueError(f"loguniform needs positive ends, but got {self.loguniform}")
        if self.has_start and not self._holds(self.start):
            raise ValueError(f"start must lie in {self.values}, but got {self.start!r}")
        if self.step is not None and not self._is_whole_log:
            self._check_step(self.step)
        return self

    def _check_step(self, step: float) -> None:
        if self.kind not in ("uniform", "integers"):
            raise ValueError(f"step goes with uniform or integers, not with {self.kind}")
        if self.integers and not isinstance(step, int):
            raise ValueError(f"the step of integers must be an integer, but got {step}")
        low, high = self.values
        if not _is_multiple(high - low, step):
            raise ValueError(f"steps of {step:g} from {low:g} must reach the high end, {high:g}")
        if isinstance(self.start, int | float) and not _is_multiple(self.start - low, step):
            raise ValueError(f"steps of {step:g} from {low:g} must reach start, {self.start:g}")

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def is_range(self) -> bool:
        return self.kind in ("uniform", "loguniform", "integers")

    @property
    def is_whole(self) -> bool:
        """Whether it is a range of whole numbers."""
        return bool(self.integers) or self._is_whole_log

    @property
    def _is_whole_log(self) -> bool:
        """As in Optuna, a logarithmic range may have a step of 1, and no other."""
        return self.loguniform is not None and self.step == 1 and not any(end % 1 for end in self.loguniform)

    @property
    def has_start(self) -> bool:
        return "start" in self.model_fields_set

    @property
    def values(self) -> list[Any]:
        """The options, or the two ends of a range."""
        values: list[Any] = [self.value] if self.kind == "value" else getattr(self, self.kind)
        return [int(end) for end in values] if self.is_whole else values

    def applies(self, params: Mapping[str, Option]) -> bool:
        """Whether `when` holds in a trial with these `params`."""
        return all(params.get(name) in as_list(wanted) for name, wanted in self.when.items())

    def holds(self, value: Any) -> bool:
        """Whether `value` is one of the options, or lies in the range and on one of its steps."""
        return self._holds(value) and (not self.step or _is_multiple(value - self.values[0], self.step))

    def _holds(self, value: Any) -> bool:
        if not self.is_range:
            return value in self.values
        is_number = isinstance(value, int if self.is_whole else (int, float))
        return is_number and self.values[0] <= value <= self.values[1]


def _is_multiple(length: float, step: float) -> bool:
    count = length / step
    return math.isfinite(count) and math.isclose(count, round(count))


def as_list(wanted: Value | list[Option]) -> list[Option]:
    return wanted if isinstance(wanted, list) else [wanted]


Parameter = Annotated[
    Annotated[Value, Tag("<value>")] | Annotated[Distribution, Tag("<distribution>")],
    Discriminator(lambda given: "<distribution>" if isinstance(given, dict | Distribution) else "<value>"),
]
