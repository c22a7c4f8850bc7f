"""`leadsum evaluate`."""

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
    ModelMaxSentences,
    ModelSentences,
    ModelWords,
    ReferencesField,
    SummaryField,
    TextField,
    Tokenizer,
)
from trainables.wording import counted


def evaluate(
    model: Annotated[str | None, typer.Argument(help="A model folder, a study folder or `lead`.")] = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="The corpus to score MODEL on.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="train, validation or test. Test by default.")
    ] = None,
    predictions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Any system's summaries: one a line, or JSON lines.")
    ] = None,
    references: Annotated[
        str | None, typer.Option(metavar="FILE", help="What to score the predictions against.")
    ] = None,
    sentences: ModelSentences = None,
    words: ModelWords = None,
    max_sentences: ModelMaxSentences = None,
    perl: Annotated[bool, typer.Option("--perl", help="Score with Perl ROUGE-1.5.5, as papers do.")] = False,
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
    """Score a model on a corpus, or any system's predictions against references."""
    from rich.console import Console

    from orchestrator.analysis.evaluation import display
    from orchestrator.api import evaluate as api

    scores = api.evaluate(
        model,
        data=data,
        split=split,
        predictions=predictions,
        references=references,
        perl=perl,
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
        print(json.dumps(scores))
    else:
        Console().print(display.scores_table({counted(scores["documents"], "document"): scores}))
        if "left_out" in scores:
            print(f"Left out as trained on: {counted(scores['left_out'], 'document')}")
