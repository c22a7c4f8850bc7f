"""`leadsum audit`."""

import json
from typing import Annotated

import typer

from orchestrator.cli.options import (
    Encoding,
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
        int | None, typer.Option(metavar="K", help="Sentences in a summary. 3 by default.")
    ] = None,
    max_sentences: Annotated[
        int | None, typer.Option(metavar="N", help="Sentences read of each document. 100 by default.")
    ] = None,
    processes: Processes = None,
    text_field: TextField = None,
    summary_field: SummaryField = None,
    id_field: IdField = None,
    language: Language = None,
    encoding: Encoding = None,
    references_field: ReferencesField = None,
    tokenizer: Tokenizer = "auto",
    limit: Limit = None,
) -> None:
    """Without training: how lead-biased is this corpus, and is a model worth training?"""
    from rich.console import Console

    from orchestrator.analysis.audit import display
    from orchestrator.api import audit as api

    found = api.audit(
        path, split=split, per_document=per_document, sentences=sentences, max_sentences=max_sentences,
        tokenizer=tokenizer, limit=limit, text_field=text_field, summary_field=summary_field,
        id_field=id_field, language=language, processes=processes,
        encoding=encoding, references_field=references_field,
    )  # fmt: skip
    if as_json:
        print(json.dumps(found))
    else:
        Console().print(display.draw(found))
