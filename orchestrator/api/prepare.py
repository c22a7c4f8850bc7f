"""`leadsum prepare`."""

from pathlib import Path

from orchestrator.data.fingerprint import warn_of_copies, warn_of_unread
from orchestrator.data.prepare import prepare_into
from trainables.corpus.preparation import CountOrAuto, Preparation
from trainables.corpus.readers import ReadOptions
from trainables.corpus.store import Corpus


def prepare(
    path: str | Path,
    out: str | Path,
    *,
    sentences: CountOrAuto = 3,
    max_sentences: CountOrAuto = "auto",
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
    group_field: str | None = None,
) -> Corpus:
    """Read, split and score the corpus at `path` into `out`, unless that has been done already.

    Args:
        path: A file, folder, glob, archive or s3:// location.
        out: A new folder or an s3:// prefix, or one that this function wrote before.
        sentences: K, the length of a summary. `"auto"` chooses it from the training documents.
        max_sentences: How many sentences of each document to read. `"auto"` reads up to 5,000.
        tokenizer: ROUGE's words: `english` (as rouge-score), `unicode`, or `auto`.
        seed: Of the sample, and of the splits where the corpus has none.
        limit: Keep only a seeded sample of this many documents of each split.
        text_field: The field that holds the article. Found by its name by default.
        summary_field: The field that holds the summary.
        id_field: The field that holds the id.
        language: A code such as `fr`, whose rules split sentences. Guessed by default.
        processes: How many share the work. One a core by default.
        encoding: Of text files, such as `cp1250`. Detected by default.
        references_field: A field whose list holds alternative summaries.
        group_field: Documents that share this field's value stay in one split, where the splits are drawn.

    Returns:
        The prepared corpus. Its `sentences` and `max_sentences` are numbers, even if `"auto"` was asked for.

    Raises:
        InputError: If the files cannot be read, a setting is out of range, or `out` holds other files.
    """
    settings = Preparation(
        sentences=sentences,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        seed=seed,
        limit=limit,
        group_field=group_field,
    )
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    corpus = prepare_into(path, out, settings, reading, processes)
    warn_of_copies(corpus)
    warn_of_unread(corpus)
    return corpus
