"""`leadsum audit`."""

import json
from typing import Annotated

import typer

from orchestrator.cli.amounts import amount
from orchestrator.cli.options import (
    Encoding,
    GroupField,
    IdField,
    Json,
    Language,
    Limit,
    Processes,
    ReferencesField,
    SummaryField,
    TextField,
    Tokenizer,
)


def audit(
    path: Annotated[str, typer.Argument(help="The corpus, as files or prepared.")],
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="train, validation or test. All by default.")
    ] = None,
    as_json: Json = False,
    per_document: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a JSON line for each document here.")
    ] = None,
    sentences: Annotated[
        str | None,
        typer.Option(
            metavar="K|auto", help="Sentences in a summary: 3 by default; auto is the advised number."
        ),
    ] = None,
    max_sentences: Annotated[
        str | None,
        typer.Option(metavar="N|auto", help="Sentences read of each document. All by default."),
    ] = None,
    processes: Processes = None,
    text_field: TextField = None,
    summary_field: SummaryField = None,
    id_field: IdField = None,
    language: Language = None,
    encoding: Encoding = None,
    references_field: ReferencesField = None,
    group_field: GroupField = None,
    tokenizer: Tokenizer = "auto",
    limit: Limit = None,
) -> None:
    """Without training: is a model worth training on this corpus, and how long should a summary be?"""
    from rich.console import Console

    from orchestrator.analysis.audit import display
    from orchestrator.api import audit as api

    found = api.audit(
        path,
        split=split,
        per_document=per_document,
        sentences=amount("--sentences", sentences),
        max_sentences=amount("--max-sentences", max_sentences),
        tokenizer=tokenizer,
        limit=limit,
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
        processes=processes,
    )
    if as_json:
        print(json.dumps(found))
        return
    Console().print(display.draw(found))
    if command := found["advice"]["command"]:
        print(f"\n{command}")
