"""JOINED: `leadsum prepare`.

`leadsum audit`.
"""

from dataclasses import asdict
from pathlib import Path

from orchestrator.evaluation.audit.findings import (
    audit_corpus,
    check_destination,
    run_command,
    write_per_document,
)
from orchestrator.evaluation.audit.records import Audit
from orchestrator.storage.corpora import (
    named_split,
    open_corpus,
    prepare_into,
    warn_of_copies,
    warn_of_unread,
)
from trainables.corpus.document import SPLITS
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions
from trainables.corpus.store import Corpus
from trainables.errors import unknown
from trainables.length import CountOrAuto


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


def audit(
    path: str | Path,
    *,
    split: str | None = None,
    per_document: str | Path | None = None,
    sentences: CountOrAuto | None = None,
    max_sentences: CountOrAuto | None = None,
    tokenizer: str | None = None,
    seed: int | None = None,
    limit: int | None = None,
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    references_field: str | None = None,
    group_field: str | None = None,
    processes: int | None = None,
) -> Audit:
    """Tell, without training, whether a model is worth training on a corpus, and at what length.

    A prepared corpus keeps the settings that it was made with, and giving others is an error.

    Example:
        >>> leadsum.audit("calls.csv")["advice"]["sentences"]

    Args:
        path: The corpus, as files or prepared.
        split: "train", "validation" or "test"; all of them by default. The best lead and the advice
            never come from test documents, whatever this says.
        per_document: A file to write, with a JSON line for each document.
        sentences: K, for Lead-K and its oracle: 3 by default, and with "auto" the advised number.
        max_sentences: How many sentences of a document that oracle reads; by default, or with "auto",
            all of them. The verdict and the advice come from whole documents in any case.
        tokenizer: ROUGE's words: "english", "unicode", or by default whichever suits the text.
        seed: Of the sample, and of the splits where the corpus has none. 0 by default.
        limit: Keep only a seeded sample of this many documents of each split.
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds the summary.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
        references_field: A field whose list holds alternative summaries. One named "references" always does.
        group_field: Documents that share this field's value stay in one split, where the splits are drawn.
        processes: How many prepare the corpus. One a core by default.

    Returns:
        The object that `audit --json` prints, with the `verdict`, the `advice` and the figures behind them.

    Raises:
        InputError: If the corpus cannot be read, or `per_document` cannot be written.
    """
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if per_document is not None:
        check_destination(str(per_document), str(path))
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
        references_field=references_field,
        group_field=group_field,
    )
    corpus = open_corpus(
        path,
        sentences=sentences,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        seed=seed,
        limit=limit,
        processes=processes,
        **asdict(reading),
    )
    parts = {split: named_split(corpus, split)} if split else {n: corpus.part(n) for n in corpus.parts}
    found = audit_corpus(corpus, parts, run_command(str(path), reading, tokenizer, seed, limit))
    if per_document is not None:
        write_per_document(str(per_document), corpus, list(parts.values()))
    return found
