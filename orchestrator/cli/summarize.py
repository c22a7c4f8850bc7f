"""`leadsum summarize`."""

import itertools
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.amounts import amount
from orchestrator.cli.options import (
    Encoding,
    IdField,
    Json,
    Language,
    ModelMaxSentences,
    ModelSentences,
    ModelWords,
    TextField,
)

if TYPE_CHECKING:
    from trainables.summarizing import Summary


def summarize(
    model: Annotated[
        str, typer.Argument(help="A model or study folder, a Hub name, an MLflow models:/ URI or `lead`.")
    ],
    file: Annotated[
        str | None, typer.Argument(help="Plain text, a corpus file or a folder. Standard input by default.")
    ] = None,
    sentences: ModelSentences = None,
    words: ModelWords = None,
    max_sentences: ModelMaxSentences = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what the model weighed: each sentence's score, and more.")
    ] = False,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write a page with the picks and the scores.")
    ] = None,
    as_json: Json = False,
    revision: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch, tag or commit of a model on the Hub.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="cpu, cuda or cuda:N. By default, a GPU if there is one."),
    ] = None,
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
        amount("--sentences", sentences),
        words=words,
        max_sentences=amount("--max-sentences", max_sentences),
        html=html,
        revision=revision,
        device=device,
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


def _one_json_line(line: str) -> str:
    """JSON allows these three as they are, but many readers take them for the end of a line."""
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)


def _blocks(summaries: Iterator["Summary"], explain: bool) -> Iterator[str]:
    """A lone summary is printed bare; several are each headed by their id."""
    from trainables.inference.explanation import explanation_lines, flat, heading_lines

    head, said = list(itertools.islice(summaries, 2)), set[str]()
    for number, summary in enumerate(itertools.chain(head, summaries)):
        lines = [""] if number else []
        if explain and (new := [line for line in heading_lines(summary) if line not in said]):
            said.update(new)
            lines += [*new, ""]
        if len(head) > 1:
            lines.append(f"# {flat(summary.id)}")
        if not explain:
            lines += map(flat, summary.sentences)
        elif summary.article:
            lines += explanation_lines(summary)
        if lines:
            yield "\n".join(lines)
