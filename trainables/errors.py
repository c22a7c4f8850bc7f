"""Errors that are reported as one message, without a traceback, and helpers that word such messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# By module, the extra of the light install that brings it. See light/pyproject.toml.
LIGHT_EXTRAS = {
    "boto3": "s3",
    "botocore": "s3",
    "mlflow": "mlflow",
    "pyarrow": "parquet",
    "tokenizers": "transformers",
    "transformers": "transformers",
}

WITHOUT_SUMMARIES = (
    "If you have no summaries, `leadsum run auto --teacher NAME` has a large model write some, and "
    "`leadsum summarize lexrank` needs none."
)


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


def describe_missing(error: ModuleNotFoundError) -> str:
    """What to install, for someone who asks the light install for more than it can do."""
    library = (error.name or "a library").partition(".")[0]
    remedy = "The light install only summarises. For everything else, run `pip install .`"
    if extra := LIGHT_EXTRAS.get(library):
        remedy = f'The light install has it as the extra `{extra}`: run `pip install "./light[{extra}]"`'
    return f"This needs {library}, which is not installed. {remedy} in leadsum's checkout."


@contextmanager
def explaining_missing_libraries() -> Iterator[None]:
    """Let a `ModuleNotFoundError` pass, with a note for its traceback that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        error.add_note(describe_missing(error))
        raise


def counted(number: int, noun: str) -> str:
    """Such as "1 document" or "2,000 documents"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
