"""Why a model picked what it did, as a page that runs no script and fetches nothing."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trainables.errors import InputError
from trainables.inference.explanation import flat, route_line, unread_line

if TYPE_CHECKING:
    from trainables.inference.summary import Summary

_FOOT = "</main>\n</body>\n</html>\n"


def page(summary: Summary) -> str:
    """The page of one document."""
    return _head() + _section(summary) + _FOOT


def writing_page(summaries: Iterator[Summary], path: Path) -> Iterator[Summary]:
    """Pass summaries on, and write each into the page at `path`, which is not touched until there is one."""
    summary = next(summaries, None)
    if summary is None:
        return
    try:
        file = path.open("w", encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The page cannot be written to {path}: {error.strerror}.") from error
    with file:
        file.write(_head())
        try:
            while summary is not None:
                file.write(_section(summary))
                file.flush()
                yield summary
                summary = next(summaries, None)
        finally:
            file.write(_FOOT)


def _head() -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Why these sentences</title>
<style>
{style}</style>
</head>
<body>
<main>
<h1>Why these sentences</h1>
<p class="note">The picked sentences are marked. A score is the model's liking for a sentence on its own, so a
high one may be passed over if it repeats a pick or does not fit.</p>
"""


def _section(summary: Summary) -> str:
    lines = ["<section>", f"<h2>Document <bdi>{_text(summary.id)}</bdi></h2>"]
    lines.append(f'<p class="note">{_text(_facts(summary))}</p>')
    if summary.sentences:
        lines.append(f'<blockquote lang="" dir="auto">{_text(" ".join(summary.sentences))}</blockquote>')
    if summary.article:
        score = "<th>Score</th>" if summary.scores else ""
        lines += ["<table>", f"<tr><th>Index</th>{score}<th>Sentence</th></tr>", *_rows(summary), "</table>"]
    return "\n".join([*lines, "</section>", ""])


def _facts(summary: Summary) -> str:
    if not summary.article:
        return "It has no text."
    facts = f"Sentences picked: {len(summary.indices)} of {len(summary.article):,}. Words: {summary.words:,}."
    if not summary.indices:
        facts = "No sentence fits the word budget."
    return f"{facts} {route_line(summary)}." if summary.route else facts


def _rows(summary: Summary) -> Iterator[str]:
    scores, picked = summary.scores or [], set(summary.indices)
    finite = [score for score in scores if math.isfinite(score)]
    low, high = min([0.0, *finite]), max(finite, default=0.0)
    read = len(summary.article) - summary.unread
    for index, sentence in enumerate(summary.article):
        if index == read:
            yield f'<tr><td class="cut" colspan="{3 if scores else 2}">{unread_line(summary)}</td></tr>'
        score = ""
        if index < len(scores):
            score = _score(scores[index], low, high)
        elif scores:
            score = "<td></td>"
        text = f"<mark>{_text(sentence)}</mark>" if index in picked else _text(sentence)
        kind = "unread" if index >= read else "read"
        number = f"★&nbsp;{index}" if index in picked else index
        cells = f'<td class="index">{number}</td>{score}<td lang="" dir="auto">{text}</td>'
        yield f'<tr class="{kind}">{cells}</tr>'


def _score(score: float, low: float, high: float) -> str:
    share = (score - low) / (high - low) if math.isfinite(score) and high > low else 0.0
    return f'<td class="score">{score:.3f}<div class="bar" style="width: {share:.0%}"></div></td>'


def _text(text: str) -> str:
    return html.escape(flat(text))
