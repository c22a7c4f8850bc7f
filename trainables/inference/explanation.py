"""Why a model picked what it did, as text for a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainables.inference.summary import Summary

_CONTROL = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]")
_SCORE_WIDTH = 7


def explanation_lines(summary: Summary) -> Iterator[str]:
    """Any route, and then each sentence with its index and its score. The picked ones are starred."""
    if summary.route:
        yield route_line(summary)
    scores, picked = summary.scores or [], set(summary.indices)
    for index, sentence in enumerate(summary.article):
        if index == len(summary.article) - summary.unread:
            yield f"  --- {unread_line(summary)}"
        score = ""
        if scores:
            score = f"{scores[index]:.3f}" if index < len(scores) else ""
            score = score.rjust(_SCORE_WIDTH)
        yield f"{'*' if index in picked else ' '} {index:3} {score}  {flat(sentence)}"


def route_line(summary: Summary) -> str:
    chance = "" if summary.probability is None else f"; P(the lead will do) = {summary.probability:.3f}"
    return f"Route: {summary.route}{chance}"


def unread_line(summary: Summary) -> str:
    return f"The model did not read the rest: {summary.unread:,} of {len(summary.article):,} sentences."


def flat(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub("", " ".join(text.split()))
