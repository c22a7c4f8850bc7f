"""JOINED: Options that take a whole number or `auto`.

Options that several commands share.

`leadsum run`.

`leadsum status`, `report`, `ui` and `init`.

`leadsum audit`.

`leadsum prepare`.

`leadsum evaluate`.

`leadsum compare`.

`leadsum summarize`.
"""

import itertools
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from trainables.errors import InputError, counted

if TYPE_CHECKING:
    from orchestrator.storage.results import Results
    from trainables.inference.summary import Summary
    from trainables.length import CountOrAuto


def amount(option: str, text: str | None) -> int | Literal["auto"] | None:
    """The value of `option`, from what the user typed."""
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{option} takes a whole number or auto, not {text!r}.") from None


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
    from leadsum import studies as api
    from leadsum.cli.display import print_plan, print_results
    from search_spaces.loading import parse_setting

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


Folder = Annotated[str, typer.Argument(metavar="DIR", help="A study's folder or s3://….")]


def status(folder: Folder, as_json: Json = False) -> None:
    """Show how far a study is."""
    from leadsum import studies
    from leadsum.cli.display import print_status

    found = studies.status(folder)
    if as_json:
        print(json.dumps(found))
    else:
        print_status(found)


def report(folder: Folder) -> None:
    """Build a study's report.html again."""
    from leadsum import studies

    print(studies.report(folder))


def ui(folder: Folder, port: Annotated[int, typer.Option(help="On loopback.")] = 5000) -> None:
    """Serve the MLflow UI, and print the address of the study's run."""
    from leadsum import studies

    studies.ui(folder, port)


def init(
    study: Annotated[
        str, typer.Argument(help="The study to start from.", autocompletion=lambda: STUDIES)
    ] = "laptop",
    out: Annotated[str, typer.Option(metavar="FILE", help="It is never overwritten.")] = "study.yaml",
) -> None:
    """Write a commented study file to edit, and its JSON Schema."""
    import logging

    from leadsum import studies

    path = studies.init(study, out)
    print(path)
    logging.getLogger("leadsum").info("Edit it, then: leadsum run %s --data PATH", path)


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

    from leadsum import corpora as api
    from leadsum.cli import audit_display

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
    Console().print(audit_display.draw(found))
    if command := found["advice"]["command"]:
        print(f"\n{command}")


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
    from leadsum import corpora as api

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

    from leadsum import scoring as api
    from leadsum.cli import display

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
    from leadsum import scoring as api
    from leadsum.cli.display import print_comparison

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
    from leadsum import models as api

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
    from trainables.inference.summary import explanation_lines, flat, heading_lines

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
