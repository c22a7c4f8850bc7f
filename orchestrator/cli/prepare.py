"""`leadsum prepare`."""

import json
from typing import TYPE_CHECKING, Annotated, cast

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
from trainables.wording import counted

if TYPE_CHECKING:
    from trainables.corpus.preparation import CountOrAuto


def prepare(
    path: Annotated[str, typer.Argument(help="The corpus: a file, folder, glob, archive or s3:// location.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder, or s3://bucket/prefix.")],
    sentences: Annotated[
        str,
        typer.Option(
            metavar="K|auto", help="Sentences in a summary. auto chooses from the training documents."
        ),
    ] = "3",
    max_sentences: Annotated[
        str, typer.Option(metavar="N|auto", help="Sentences read of each document. auto reads up to 5,000.")
    ] = "auto",
    seed: Annotated[int, typer.Option(help="Seed of the sample, and of the splits that are drawn.")] = 0,
    processes: Processes = None,
    as_json: Json = False,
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
    """Read, split and score a corpus once, for any number of studies."""
    from orchestrator.api import prepare as api

    corpus = api.prepare(
        path, out, sentences=cast("CountOrAuto", amount("--sentences", sentences)),
        max_sentences=cast("CountOrAuto", amount("--max-sentences", max_sentences)),
        tokenizer=tokenizer, seed=seed,
        limit=limit, text_field=text_field, summary_field=summary_field, id_field=id_field,
        language=language, processes=processes,
        encoding=encoding, references_field=references_field, group_field=group_field,
    )  # fmt: skip
    if as_json:
        print(json.dumps(corpus.description))
        return
    sizes = ", ".join(f"{name} {part['documents']:,}" for name, part in corpus.parts.items())
    scored = sum(part["summaries_scored"] for part in corpus.parts.values())
    print(f"{out} is ready. Documents: {sizes}; {len(corpus.description['skipped']):,} skipped.")
    length = counted(corpus.sentences, "sentence")
    if corpus.advised:
        print(f"The training documents call for summaries of {length}.")
    if scored:
        print(f"Scored {scored:,} summaries of {length} with the {corpus.tokenizer} tokenizer.")
    if inexact := sum(part["inexact_oracles"] for part in corpus.parts.values()):
        print(
            f"The oracle of {counted(inexact, 'document')} is inexact: a greedy search with swaps found it."
        )
