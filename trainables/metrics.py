"""Metrics that plug-ins register: functions that score summaries from their text, such as BERTScore.

A metric is a function of `summaries` and `references`, and of `articles` if it has a parameter by that name.
It gets a batch of each, and returns a number for each summary. Higher is better.

It is taken to be slow and to depend on its arguments alone, so each distinct summary of a document is scored
once. It is user code, so whatever goes wrong in it becomes one error that names it.
"""

import hashlib
import inspect
import json
import math
import re
import sqlite3
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainables.corpus.document import Document
from trainables.errors import InputError, RunError
from trainables.formats import digest
from trainables.registry import METRICS, load_plugin

BATCH = 1024  # summaries in one call. It is large, since some metrics load their model on every call.

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")  # it also names a folder, and a metric in MLflow
# What `objective` reads as ROUGE, and the other figures of a system's scores; without case or underscores.
_TAKEN = re.compile(
    r"((r(ouge)?(1|2|lsum|l))+|mean|meanrouge|rouge)?(f1|f|recall)?"
    r"|documents|words|leadoverlap|unread|leftout|unchecked|score|gain"
)

Texts = tuple[str, list[str], str]  # a summary, its references and its article


class MetricError(RunError):
    """A metric has failed. No trial is to blame, so the study stops."""


@dataclass(frozen=True)
class Metric:
    """A metric with the plug-in that registers it, so that any process can run it.

    Attributes:
        name: As it is registered.
        file: The plug-in's file name.
        source: The plug-in's code.
    """

    name: str
    file: str
    source: str

    @property
    def digest(self) -> str:
        """Equal for two metrics only if they are the same function."""
        return digest(self.name, self.source)

    def score(
        self, summaries: Sequence[Sequence[str]], documents: Sequence[Document], cache: Path | None = None
    ) -> np.ndarray:
        """The metric's value for each summary.

        Args:
            summaries: Each as its sentences.
            documents: The document of each summary, with its references.
            cache: A folder on this node, in which values are kept for other calls and other processes.

        Raises:
            MetricError: If the function raises, or does not return a finite number for each summary.
        """
        load_plugin(self.file, self.source)
        function = METRICS[self.name]
        with_articles = _takes_articles(function)
        if with_articles and documents and not any(document.sentences for document in documents):
            raise InputError(f"The metric {self.name} reads the articles, and there are none to give it.")
        texts = [_texts(*pair, with_articles) for pair in zip(summaries, documents, strict=True)]
        keys = [hashlib.sha256(json.dumps(own).encode()).digest() for own in texts]

        with closing(self._open(cache)) as database:
            query = "SELECT key, value FROM scores WHERE key = ?"
            values = dict(found for key in set(keys) for found in database.execute(query, [key]))
            missing = list({key: row for row, key in enumerate(keys) if key not in values}.values())
            for start in range(0, len(missing), BATCH):
                rows = missing[start : start + BATCH]
                scored = self._call(function, [texts[r] for r in rows], [documents[r].id for r in rows])
                new = {keys[row]: value for row, value in zip(rows, scored, strict=True)}
                with database:
                    database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", new.items())
                values |= new
        return np.array([values[key] for key in keys], np.float64)

    def _open(self, cache: Path | None) -> sqlite3.Connection:
        """The values so far, by a hash of their texts."""
        if cache:
            cache.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(cache / f"metric-{self.digest}.sqlite" if cache else ":memory:", 600)
        database.execute("CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, value REAL)")
        return database

    def _call(self, function: Callable, texts: list[Texts], ids: list[str]) -> list[float]:
        summaries, references, articles = map(list, zip(*texts, strict=True))
        more = {"articles": articles} if _takes_articles(function) else {}
        try:
            returned = function(summaries, references, **more)
            items: Any = list(returned) if inspect.isgenerator(returned) else returned
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == self.file]
            where = self.file + (lines[-1] if lines else "")
            cause = f"{type(error).__name__}: {error}".rstrip(".: \n")
            raise MetricError(f"The metric {self.name} ({where}) failed: {cause}.") from error

        rule = f"The metric {self.name} ({self.file}) must return a finite number for each summary"
        try:
            values = [float(item) for item in items]
        except (TypeError, ValueError):
            raise MetricError(f"{rule}, but its {type(returned).__name__} is no list of numbers.") from None
        if len(values) != len(texts):
            raise MetricError(f"{rule}, but it returned {len(values):,} for {len(texts):,}.")
        for value, name in zip(values, ids, strict=True):
            if not math.isfinite(value):
                raise MetricError(f"{rule}, but it returned {value} for the document {name}.")
        return values


def find_metrics(plugins: Mapping[str, str]) -> dict[str, Metric]:
    """Run these plug-ins, and return the metrics that they register, by name.

    Args:
        plugins: Source by file name.
    """
    found: dict[str, Metric] = {}
    for file, source in plugins.items():
        for kind, name in load_plugin(file, source):
            if kind == METRICS.kind:
                if name in found:
                    raise InputError(f"{found[name].file} and {file} both register the metric {name!r}.")
                _check(name, file)
                found[name] = Metric(name, file, source)
    return found


def decimals(values: Iterable[float]) -> int:
    """How many to print: two on a scale of 0 to 100, as for ROUGE, and four on one of 0 to 1.

    Args:
        values: Some of a metric's means.
    """
    return 4 if all(abs(value) < 10 for value in values) else 2


def _check(name: str, file: str) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            f"{file}: a metric's name is a letter, then up to 39 letters, digits or _, but got {name!r}."
        )
    if _TAKEN.fullmatch(name.lower().replace("_", "")):
        raise InputError(f"{file}: the name {name!r} is taken by a built-in score. Give the metric another.")
    function = METRICS[name]
    try:
        inspect.signature(function).bind([], [], **({"articles": []} if _takes_articles(function) else {}))
    except TypeError:
        raise InputError(
            f"{file}: the metric {name} must be a function of (summaries, references), "
            "or of (summaries, references, articles)."
        ) from None


def _takes_articles(function: Callable) -> bool:
    return "articles" in inspect.signature(function).parameters


def _texts(summary: Sequence[str], document: Document, with_article: bool) -> Texts:
    references = [_lines(own) for own in (document.reference, *document.alternatives) if own]
    return _lines(summary), references, _lines(document.sentences) if with_article else ""


def _lines(sentences: Sequence[str]) -> str:
    """A sentence on each line."""
    return "\n".join(sentence.replace("\n", " ") for sentence in sentences)
