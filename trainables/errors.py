"""Errors that are reported as one message, without a traceback, and two helpers that word such messages."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user's files, settings or resources are wrong. The command line exits with status 2."""


class RunError(RuntimeError):
    """The input was fine but the work could not be done. The command line exits with status 1."""


class MachineError(RunError):
    """The machine is at fault, as when a download fails. The trial is not to blame, and runs again."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested.

    Args:
        what: The kind of thing that was named, such as "encoder".
        name: What the user wrote.
        known: The names that would do.
    """
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")


def counted(number: int, noun: str) -> str:
    """Such as "1 document" or "2,000 documents"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
