"""`leadsum prepare`."""

from pathlib import Path

from orchestrator.data.prepare import prepare_into
from trainables.corpus.preparing import Preparation
from trainables.corpus.readers import ReadOptions
from trainables.corpus.store import Corpus


def prepare(
    path: str | Path,
    out: str | Path,
    *,
    sentences: int = 3,
    max_sentences: int = 100,
    tokenizer: str = "auto",
    seed: int = 0,
    limit: int | None = None,
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    processes: int | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
) -> Corpus:
    """Read, split and score the corpus at `path` into `out`, unless that has been done already."""
    settings = Preparation(
        sentences=sentences, max_sentences=max_sentences, tokenizer=tokenizer, seed=seed, limit=limit
    )
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
    )
    return prepare_into(path, out, settings, reading, processes)
