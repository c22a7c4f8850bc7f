"""`leadsum audit`."""

from dataclasses import asdict
from pathlib import Path

from orchestrator.analysis.audit.advice import run_command
from orchestrator.analysis.audit.findings import audit_corpus
from orchestrator.analysis.audit.per_document import check_destination, write_per_document
from orchestrator.analysis.audit.records import Audit
from orchestrator.data.fingerprint import named_split
from orchestrator.data.prepare import open_corpus
from trainables.corpus.document import SPLITS
from trainables.corpus.readers import ReadOptions
from trainables.errors import unknown
from trainables.inference.arguments import Amount


def audit(
    path: str | Path,
    *,
    split: str | None = None,
    per_document: str | Path | None = None,
    sentences: Amount | None = None,
    max_sentences: Amount | None = None,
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
