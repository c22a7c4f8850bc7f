"""The commands. Each calls the public function of its name, and prints the result as text or as JSON.

The modules that draw tables are imported only when a command runs, so that `--help` is quick.
"""

import itertools
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any, cast

import typer

import leadsum
from leadsum.cli.options import command_for
from trainables.errors import counted

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_log = logging.getLogger("leadsum")


@command_for(leadsum.run)
def run(
    out: str | None = None,
    address: str | None = None,
    in_process: bool = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print stages, trials and resources.")] = False,
    as_json: Json = False,
    **arguments: Any,
) -> None:
    from leadsum.cli import display

    if dry_run:
        _show(leadsum.dry_run(**arguments), display.print_plan, as_json)
        return
    try:
        results = leadsum.run(out=out, address=address, in_process=in_process, **arguments)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the latter
        print("Stopped. The same command resumes the study.", file=sys.stderr)
        raise typer.Exit(1) from None
    folder = out or f"runs/{results['study']}"
    if as_json:
        print(json.dumps(results))
    elif "systems" in results:
        display.print_results(cast("display.Results", results), folder)
    else:
        print(f"Done as far as {list(results['stages'])[-1]}, in {folder}")


@command_for(leadsum.audit)
def audit(as_json: Json = False, **arguments: Any) -> None:
    from leadsum.cli.audit_display import print_audit

    _show(leadsum.audit(**arguments), print_audit, as_json)


@command_for(leadsum.summarize, arguments=2, path="file")
def summarize(
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what the model weighed: each sentence's score, and more.")
    ] = False,
    as_json: Json = False,
    **arguments: Any,
) -> None:
    summaries = leadsum.summarize(**arguments)
    if arguments.get("path", "-") == "-" and sys.stdin.isatty():
        print("Type or paste an article, then press Ctrl-D.", file=sys.stderr)
    as_lines = (json.dumps(summary.record(explain), ensure_ascii=False) for summary in summaries)
    try:
        for block in map(_one_json_line, as_lines) if as_json else _blocks(summaries, explain):
            print(block, flush=True)
    except BrokenPipeError:  # as in `| head`; Python would complain again as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@command_for(leadsum.evaluate)
def evaluate(as_json: Json = False, **arguments: Any) -> None:
    from leadsum.cli.display import print_evaluation

    _show(leadsum.evaluate(**arguments), print_evaluation, as_json)


@command_for(leadsum.compare)
def compare(sides: list[str], as_json: Json = False, **arguments: Any) -> None:
    from leadsum.cli.display import print_comparison

    result = leadsum.compare(*sides, **arguments)
    _show(result, print_comparison, as_json)
    for warning in result["warnings"]:
        _log.warning("%s", warning)


@command_for(leadsum.prepare)
def prepare(out: str, as_json: Json = False, **arguments: Any) -> None:
    corpus = leadsum.prepare(out=out, **arguments)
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


@command_for(leadsum.doctor)
def doctor(as_json: Json = False, **arguments: Any) -> None:
    from leadsum.cli.display import print_diagnosis

    diagnosis = leadsum.doctor(**arguments)
    _show(diagnosis, print_diagnosis, as_json)
    if not diagnosis["ok"]:
        raise typer.Exit(1)


@command_for(leadsum.status)
def status(folder: str, as_json: Json = False) -> None:
    from leadsum.cli.display import print_status

    _show(leadsum.status(folder), print_status, as_json)


@command_for(leadsum.report)
def report(folder: str) -> None:
    print(leadsum.report(folder))


@command_for(leadsum.ui)
def ui(folder: str, port: int) -> None:
    leadsum.ui(folder, port)


@command_for(leadsum.init, path="--out FILE")
def init(study: str, path: str) -> None:
    written = leadsum.init(study, path)
    print(written)
    _log.info("Edit it, then: leadsum run %s --data PATH", written)


COMMANDS = (run, audit, summarize, evaluate, compare, prepare, doctor, status, report, ui, init)


def _show(result: Any, print_text: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        print_text(result)


def _one_json_line(line: str) -> str:
    """JSON allows these three as they are, but many readers take them for the end of a line."""
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)


def _blocks(summaries: Iterator["leadsum.Summary"], explain: bool) -> Iterator[str]:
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
