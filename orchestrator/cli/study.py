"""`leadsum status`, `report`, `ui` and `init`."""

import json
from typing import Annotated

import typer

from orchestrator.cli.options import Json
from orchestrator.cli.run import STUDIES

Folder = Annotated[str, typer.Argument(metavar="DIR", help="A study's folder or s3://….")]


def status(folder: Folder, as_json: Json = False) -> None:
    """Show how far a study is."""
    from orchestrator.api import studies
    from orchestrator.cli.print_status import print_status

    found = studies.status(folder)
    if as_json:
        print(json.dumps(found))
    else:
        print_status(found)


def report(folder: Folder) -> None:
    """Build a study's report.html again."""
    from orchestrator.api import studies

    print(studies.report(folder))


def ui(folder: Folder, port: Annotated[int, typer.Option(help="On loopback.")] = 5000) -> None:
    """Serve the MLflow UI, and print the address of the study's run."""
    from orchestrator.api import studies

    studies.ui(folder, port)


def init(
    study: Annotated[
        str, typer.Argument(help="The study to start from.", autocompletion=lambda: STUDIES)
    ] = "laptop",
    out: Annotated[str, typer.Option(metavar="FILE", help="It is never overwritten.")] = "study.yaml",
) -> None:
    """Write a commented study file to edit, and its JSON Schema."""
    import logging

    from orchestrator.api import studies

    path = studies.init(study, out)
    print(path)
    logging.getLogger("leadsum").info("Edit it, then: leadsum run %s --data PATH", path)
