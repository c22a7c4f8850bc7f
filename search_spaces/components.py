"""Which parameters a model, its encoder and its training take, read from their `Config` classes."""

import dataclasses
import functools
import typing
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from trainables.errors import InputError
from trainables.registry import ENCODERS, MODELS
from trainables.settings import Params, Range


def configs(model: str, encoder: Any = None) -> list[Any]:
    """Three subclasses of `Settings`."""
    from trainables.training.config import Training

    own = MODELS[model].Config
    return [own, ENCODERS[encoder or own.encoder].Config, Training]


@functools.cache
def annotations(config: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(config, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(config)}


def complete(model: str, params: Mapping[str, Any]) -> tuple[Params, dict[str, str]]:
    """Every setting that has an effect, defaults included; and why each of the others has none."""
    values: Params = {}
    ignored: dict[str, str] = {}
    for config in configs(model, params.get("encoder")):
        settings = config.from_params(params)
        reasons = settings.ignored()
        values |= {name: value for name, value in dataclasses.asdict(settings).items() if name not in reasons}
        ignored |= reasons
    return values, ignored


def check_value(key: str, value: Any, annotation: Any) -> None:
    try:
        _adapter(annotation).validate_python(value, strict=True)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input should be ")
        raise InputError(f"{key} must be {rule}, but got {value!r}.") from None
    for rule in notes(annotation):
        if isinstance(rule, Range) and isinstance(value, int | float) and value not in rule:
            raise InputError(f"{key} must be {rule}, but got {value!r}.")


def notes(annotation: Any) -> Iterator[Any]:
    """What `Annotated` adds to a type, inside unions too."""
    yield from getattr(annotation, "__metadata__", ())
    if typing.get_origin(annotation) is not typing.Annotated:
        for inner in typing.get_args(annotation):
            yield from notes(inner)


@functools.cache
def _adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation)
