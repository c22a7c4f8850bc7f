"""Options that several commands share."""

from typing import Annotated

import typer

_READING = "Reading the data"

TextField = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The field that holds the article.", rich_help_panel=_READING),
]
SummaryField = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The field that holds the summary.", rich_help_panel=_READING),
]
IdField = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field that holds the id.", rich_help_panel=_READING)
]
Language = Annotated[
    str | None,
    typer.Option(
        metavar="CODE",
        help="The language whose rules split sentences, such as fr. Guessed by default.",
        rich_help_panel=_READING,
    ),
]
Tokenizer = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="ROUGE's words: english (as rouge-score), unicode, or auto.",
        rich_help_panel=_READING,
    ),
]
Limit = Annotated[
    int | None,
    typer.Option(metavar="N", help="Keep the first N documents of each split.", rich_help_panel=_READING),
]
Processes = Annotated[
    int | None, typer.Option(metavar="N", help="Processes that prepare the corpus. One a core by default.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
