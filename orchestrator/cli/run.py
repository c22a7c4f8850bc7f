"""`leadsum run`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, cast

import typer

from orchestrator.cli.options import (
    Encoding,
    GroupField,
    IdField,
    Json,
    Language,
    ReferencesField,
    SummaryField,
    TextField,
)

if TYPE_CHECKING:
    from orchestrator.artifacts.results import Results

STUDIES = ("auto", "demo", "laptop", "thesis", "perturbations", "ranking")


def run(
    study: Annotated[
        str,
        typer.Argument(help=f"A YAML file, or one of: {', '.join(STUDIES)}.", autocompletion=lambda: STUDIES),
    ] = "demo",
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="The corpus: a file, folder or s3://….")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A folder or s3://…; runs/<name> by default.")
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", metavar="90s|15m|2h", help="End within this time.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the study.")
    ] = None,
    sentences: Annotated[
        str | None,
        typer.Option(metavar="K|auto", help="Sentences in a summary. With auto, each model chooses."),
    ] = None,
    max_sentences: Annotated[
        str | None, typer.Option(metavar="N|auto", help="Sentences read of each document. All by default.")
    ] = None,
    words: Annotated[int | None, typer.Option(metavar="N", help="A hard cap on a summary's words.")] = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="Join a Ray cluster: auto or HOST:PORT.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop there; `assemble` leaves the test split unread.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print stages, trials and resources.")] = False,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Run without Ray, for a debugger.")
    ] = False,
    text_field: TextField = None,
    summary_field: SummaryField = None,
    id_field: IdField = None,
    language: Language = None,
    encoding: Encoding = None,
    references_field: ReferencesField = None,
    group_field: GroupField = None,
    as_json: Json = False,
) -> None:
    """Prepare, search, assemble, test and report. The same command again resumes."""
    from orchestrator.api import run as api
    from orchestrator.cli.print_plan import print_plan
    from orchestrator.cli.print_results import print_results
    from search_spaces.syntax import parse_setting

    reading = {
        "text_field": text_field,
        "summary_field": summary_field,
        "id_field": id_field,
        "language": language,
        "encoding": encoding,
        "references_field": references_field,
        "group_field": group_field,
    }
    changes = [*map(parse_setting, settings or ())]
    changes += [(f"data.{name}", value) for name, value in reading.items() if value is not None]
    lengths = {"sentences": sentences, "max_sentences": max_sentences, "words": words}
    changes += [parse_setting(f"{name}={value}") for name, value in lengths.items() if value is not None]
    if time is not None:
        changes.append(("time", time))
    if dry_run:
        planned = api.dry_run(study, data=data, settings=dict(changes), until=until)
        if as_json:
            print(json.dumps(planned))
        else:
            print_plan(planned)
        return
    try:
        results = api.run(
            study,
            data=data,
            out=out,
            settings=dict(changes),
            address=address,
            until=until,
            in_process=in_process,
        )
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the latter
        print("Stopped. The same command resumes the study.", file=sys.stderr)
        raise typer.Exit(1) from None
    folder = out or f"runs/{results['study']}"
    if as_json:
        print(json.dumps(results))
    elif "systems" in results:
        print_results(cast("Results", results), folder)
    else:
        print(f"Done as far as {list(results['stages'])[-1]}, in {folder}")
