"""Scores on parts of a split: by a field of the corpus, and where an imported system has summaries."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from orchestrator.report import published
from orchestrator.report.blocks import (
    COUNT,
    GAIN,
    SCORE,
    SHARE,
    Block,
    Cell,
    Column,
    Table,
    Text,
    shortened,
    withheld,
)
from orchestrator.report.context import ReportContext
from orchestrator.report.sections.scores import published_gain, rouge_cells, rouge_columns
from trainables.wording import counted

_VALUES_SHOWN, _VALUES_A_TABLE = 20, 5


def blocks(report: ReportContext) -> Iterator[Block]:
    yield from _by_field(report)
    for number, name in enumerate(report.outputs.study.imports, start=1):
        if name in report.outputs.imported:
            yield _imported(report, name, number)
        elif report.split == "test":
            yield Text(f"None of the summaries imported as {name} is of a test document.", warning=True)


def _by_field(report: ReportContext) -> Iterator[Block]:
    split, named = report.outputs.split(report.split), report.outputs.study.analyses.by
    fields, field = [split.document(index).fields for index in range(len(split))], named or "source"
    known = sorted({name for own in fields for name in own})
    if field in known:
        parts = _parts([own.get(field) or "(none)" for own in fields])
        for number, start in enumerate(range(0, len(parts), _VALUES_A_TABLE), start=1):
            yield _breakdown(report, field, parts[start : start + _VALUES_A_TABLE], number)
    elif named:
        others = f"Their fields are: {', '.join(known)}." if known else "They have no further fields."
        yield Text(f"The {report.split} documents have no field “{named}”. {others}", warning=True)


def _parts(values: list[str]) -> list[tuple[str, np.ndarray]]:
    """The commonest values and the rest, each with the mask of its documents."""
    common = sorted(Counter(values).items(), key=lambda item: (-item[1], item[0]))[:_VALUES_SHOWN]
    parts = [(shortened(value, 60), np.array([v == value for v in values])) for value, _ in common]
    rest = ~np.any([mask for _, mask in parts], axis=0)
    return [*parts, ("(all others)", rest)] if rest.any() else parts


def _breakdown(report: ReportContext, field: str, parts: list[tuple[str, np.ndarray]], number: int) -> Table:
    means = {n: report.outputs.means(n, report.split).mean(axis=0) for n in report.main_systems}

    def cells(name: str, mask: np.ndarray) -> list[Cell]:
        mean, lead = (float(means[n][mask].mean()) for n in (name, "lead"))
        return [mean, None if name == "lead" else mean - lead]

    headings = [f"{value} ({mask.sum():,})" for value, mask in parts]
    return Table(
        name=f"breakdown-{number}",
        title=f"Scores by {field}" if number == 1 else f"Scores by {field}, continued",
        caption=f"The {report.documents(report.split)} by their {field}, with each part’s size in "
        f"brackets: {report.metric}, averaged over seeds, and the gain over the lead on the same documents.",
        columns=[
            Column("System"),
            *(c for group in headings for c in (Column("Mean", SCORE, group), Column("Gain", GAIN, group))),
        ],
        rows=[[report.system(n), *(c for _, mask in parts for c in cells(n, mask))] for n in means],
        strong=report.system(report.results["recommended"]),
        folded=number > 1,
        shareable=withheld(f"table breakdown-{number}, of the scores by {field}"),
    )


def _imported(report: ReportContext, name: str, number: int) -> Table:
    imported, title = report.outputs.imported[name], report.system(name).title
    scores = {name: imported.scores}
    scores |= {n: report.outputs.scores(n, "test")[imported.rows] for n in report.main_systems}
    rows: list[list[Cell]] = []
    for system, own in scores.items():
        gain = None if system == "lead" else float((own.mean - scores["lead"].mean).mean())
        rows.append([report.system(system), len(own), *rouge_cells(own), gain, own.summary()["words"]])
    caption = (
        f"The imported summaries of {title} cover {len(imported.rows):,} of the "
        f"{report.documents('test')}. Every row is on the same {counted(len(imported.rows), 'document')}, "
        f"and gain is {report.metric} less the lead’s there."
    )
    if report.is_comparable and name in published.SCORES:
        caption += f" Its published gain, on other data with Perl ROUGE, is {published_gain(name):+.2f}."
    return Table(
        name=f"imported-{number}",
        title=f"{title}, on the documents in common",
        caption=caption,
        columns=[
            *(Column("System"), Column("Documents", COUNT), *rouge_columns(report)),
            *(Column("Gain", GAIN), Column("Words", SHARE)),
        ],
        rows=rows,
        strong=report.system(name),
    )
