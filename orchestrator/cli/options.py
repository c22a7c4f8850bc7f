"""Options that several commands share."""

from typing import Annotated

import typer

TextField = Annotated[str | None, typer.Option(metavar="NAME", help="The field that holds the article.")]
SummaryField = Annotated[str | None, typer.Option(metavar="NAME", help="The field that holds the summary.")]
IdField = Annotated[str | None, typer.Option(metavar="NAME", help="The field that holds the id.")]
Language = Annotated[
    str | None,
    typer.Option(
        metavar="CODE", help="The language whose rules split sentences, such as fr. Guessed by default."
    ),
]
Tokenizer = Annotated[
    str, typer.Option(metavar="NAME", help="ROUGE's words: english (as rouge-score), unicode, or auto.")
]
Limit = Annotated[
    int | None, typer.Option(metavar="N", help="Keep a seeded sample of N documents of each split.")
]
Processes = Annotated[
    int | None, typer.Option(metavar="N", help="Processes that prepare the corpus. One a core by default.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The files' encoding, such as cp1250. Detected by default.")
]
ReferencesField = Annotated[
    str | None, typer.Option(metavar="NAME", help="A field whose list holds alternative summaries.")
]
GroupField = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Documents that share this field's value stay in one split."),
]

# For the commands that run a saved model.
ModelSentences = Annotated[
    str | None, typer.Option(metavar="K|auto", help="Sentences in a summary. The model's own by default.")
]
ModelWords = Annotated[
    int | None, typer.Option(metavar="N", help="The most words in a summary, counted between spaces.")
]
ModelMaxSentences = Annotated[
    str | None,
    typer.Option(metavar="N|auto", help="Sentences of a document to read. auto reads whole documents."),
]
