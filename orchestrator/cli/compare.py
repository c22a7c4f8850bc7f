"""`leadsum compare`."""

import json
import logging
from typing import Annotated

import typer

from orchestrator.cli.amounts import amount
from orchestrator.cli.options import (
    Encoding,
    GroupField,
    IdField,
    Json,
    Language,
    ModelMaxSentences,
    ModelSentences,
    ModelWords,
    ReferencesField,
    SummaryField,
    TextField,
    Tokenizer,
)


def compare(
    sides: Annotated[
        list[str],
        typer.Argument(
            metavar="A B ...", help="Studies or STUDY/models/NAME; with --data, any model or `lead`."
        ),
    ],
    data: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Run the models on this corpus. Stored summaries by default."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="validation or test; with --data, also train. Test by default."),
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as rouge2 or rouge1_recall. The studies' by default."),
    ] = None,
    sentences: ModelSentences = None,
    words: ModelWords = None,
    max_sentences: ModelMaxSentences = None,
    as_json: Json = False,
    text_field: TextField = None,
    summary_field: SummaryField = None,
    id_field: IdField = None,
    language: Language = None,
    encoding: Encoding = None,
    references_field: ReferencesField = None,
    group_field: GroupField = None,
    tokenizer: Tokenizer = "auto",
) -> None:
    """Set studies or models side by side, with paired intervals."""
    from orchestrator.api import compare as api
    from orchestrator.cli.print_comparison import print_comparison

    result = api.compare(
        *sides,
        data=data,
        split=split,
        objective=objective,
        sentences=amount("--sentences", sentences),
        words=words,
        max_sentences=amount("--max-sentences", max_sentences),
        tokenizer=tokenizer,
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    if as_json:
        print(json.dumps(result))
    else:
        print_comparison(result)
    for warning in result["warnings"]:
        logging.getLogger("leadsum").warning("%s", warning)
