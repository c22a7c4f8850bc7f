"""The command line. It imports nothing heavy until a command runs, so that `--help` comes at once."""

import atexit
import gc
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from leadsum.cli.commands import COMMANDS
from trainables.errors import InputError, RunError, describe_missing

app = typer.Typer(
    name="leadsum",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)

log = logging.getLogger("leadsum")


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print(f"leadsum {importlib.metadata.version('leadsum')}")
        raise typer.Exit


@app.callback()
def _options(
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and results.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show failed trials' tracebacks.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Tune and train extractive summarisers that do more than copy the lead."""
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)


class _Handler(logging.Handler):
    """Looks up standard error each time, because the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(f"{prefix}{record.getMessage()}", file=sys.stderr, flush=True)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `ray job stop` is a Ctrl-C
    atexit.register(gc.freeze)  # a last collection of torch's, Ray's and MLflow's objects would take seconds
    try:
        app(arguments, prog_name="leadsum")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except ModuleNotFoundError as error:  # as in a light install
        print(f"Error: {describe_missing(error)}", file=sys.stderr)
        sys.exit(2)
