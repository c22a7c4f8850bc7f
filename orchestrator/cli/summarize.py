"""`leadsum summarize`."""

import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from orchestrator.cli.options import Encoding, IdField, Json, Language, TextField
from trainables.errors import InputError

if TYPE_CHECKING:
    from trainables.summarizing import Summary

_CONTROL = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]")


def summarize(
    model: Annotated[str, typer.Argument(help="A model folder, a study folder or `lead`.")],
    file: Annotated[
        str | None, typer.Argument(help="Plain text, a corpus file or a folder. Standard input by default.")
    ] = None,
    sentences: Annotated[
        str | None, typer.Option(metavar="K|auto", help="Sentences in a summary. The model's own by default.")
    ] = None,
    words: Annotated[
        int | None, typer.Option(metavar="N", help="The most words in a summary, counted between spaces.")
    ] = None,
    max_sentences: Annotated[
        str | None,
        typer.Option(metavar="N|auto", help="Sentences of a document to read. auto reads whole documents."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each sentence's score, the route and its probability.")
    ] = False,
    as_json: Json = False,
    text_field: TextField = None,
    id_field: IdField = None,
    language: Language = None,
    encoding: Encoding = None,
) -> None:
    """Summarise articles, a sentence a line."""
    from orchestrator.api import summarize as api

    summaries = api.summarize(
        model,
        file,
        _amount("--sentences", sentences),
        words=words,
        max_sentences=_amount("--max-sentences", max_sentences),
        text_field=text_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
    )
    if file in (None, "-") and sys.stdin.isatty():
        print("Type or paste an article, then press Ctrl-D.", file=sys.stderr)
    as_lines = (json.dumps(summary.record(explain), ensure_ascii=False) for summary in summaries)
    try:
        for block in map(_one_json_line, as_lines) if as_json else _blocks(summaries, explain):
            print(block, flush=True)
    except BrokenPipeError:  # as in `| head`; Python would complain again as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _amount(option: str, text: str | None) -> int | Literal["auto"] | None:
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{option} takes a whole number or auto, not {text!r}.") from None


def _one_json_line(line: str) -> str:
    """JSON allows these three as they are, but many readers take them for the end of a line."""
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)


def _blocks(summaries: Iterator["Summary"], explain: bool) -> Iterator[str]:
    """A lone summary is printed bare; several are each headed by their id."""
    head = list(itertools.islice(summaries, 2))
    for number, summary in enumerate(itertools.chain(head, summaries)):
        title = ["\n" * bool(number) + f"# {_flat(summary.id)}"] if len(head) > 1 else []
        yield "\n".join([*title, *(_explanation(summary) if explain else map(_flat, summary.sentences))])


def _explanation(summary: "Summary") -> Iterator[str]:
    if summary.route:
        chance = "" if summary.probability is None else f"; P(the lead will do) = {summary.probability:.3f}"
        yield f"Route: {summary.route}{chance}"
    scores = summary.scores or []
    for index, sentence in enumerate(summary.article):
        score = f"{scores[index]:7.3f}" if index < len(scores) else " " * 7 * bool(scores)
        yield f"{'*' if index in summary.indices else ' '} {index:3} {score}  {_flat(sentence)}"


def _flat(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub("", " ".join(text.split()))
