"""Options that take a whole number or `auto`."""

from typing import Literal

from trainables.errors import InputError


def amount(option: str, text: str | None) -> int | Literal["auto"] | None:
    """The value of `option`, from what the user typed."""
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{option} takes a whole number or auto, not {text!r}.") from None
