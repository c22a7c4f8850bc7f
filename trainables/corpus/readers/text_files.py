"""Formats without fields: stories, plain articles, and parallel files of an article a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from trainables.corpus.readers import names
from trainables.corpus.readers.records import Record
from trainables.corpus.readers.streams import Text
from trainables.errors import InputError

_HIGHLIGHT = re.compile(r"^[^\S\n]*@highlight[^\S\n]*$", re.MULTILINE)


def looks_like_story(head: str) -> bool:
    return "@highlight" in head and _HIGHLIGHT.search(head) is not None


def story_records(text: Text) -> Iterator[Record]:
    article, *highlights = _HIGHLIGHT.split(text.read())
    identifier = names.uncompressed(text.name).stem
    yield Record(text.name, {"id": identifier, "text": article, "summary": highlights})


def article_records(text: Text, *, named: bool) -> Iterator[Record]:
    identifier = names.uncompressed(text.name).stem if named else None
    yield Record(text.name, {"id": identifier, "text": text.read()})


def parallel_records(articles: Text, summaries: Text | None) -> Iterator[Record]:
    counts = [0, 0]  # lines up to the last that is not blank
    unequal = False
    lines: Iterable[str] = summaries or ()
    for number, (article, summary) in enumerate(zip_longest(articles, lines), 1):
        filled = [bool(line and line.strip()) for line in (article, summary)]
        counts = [number if is_filled else count for is_filled, count in zip(filled, counts, strict=True)]
        unequal |= summaries is not None and any(filled) and None in (article, summary)
        if any(filled) and not unequal:
            yield Record(f"{articles.name}, line {number}", {"text": article, "summary": summary})
    if summaries and unequal:
        raise InputError(
            "Parallel files must have the same number of lines: "
            f"{articles.name} has {counts[0]} and {summaries.name} has {counts[1]}."
        )
