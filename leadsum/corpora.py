"""`prepare` and `audit`, and the options for reading a corpus that the other functions share."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

if TYPE_CHECKING:
    from orchestrator.evaluation.audit import Audit
    from trainables.corpus.store import Corpus


class Reading(TypedDict, total=False):
    """The keyword arguments that say how a corpus's files are read. Every function that reads one takes them.

    Example:
        >>> leadsum.audit("calls.csv", text_field="transcript", summary_field="notes", language="fr")

    Attributes:
        text_field: The field that holds the article. Found by its name by default.
        summary_field: The field that holds the summary. Found by its name by default.
        id_field: The field that holds the id. Found by its name by default.
        language: The language whose rules split sentences, such as "fr". Guessed by default.
        encoding: The files' encoding, such as "cp1250". Detected by default.
        references_field: A field whose list holds alternative summaries. One named "references" always does.
        group_field: Documents that share this field's value stay in one split, where the splits are drawn.
    """

    text_field: str | None
    summary_field: str | None
    id_field: str | None
    language: str | None
    encoding: str | None
    references_field: str | None
    group_field: str | None


def prepare(
    path: str | Path,
    out: str | Path,
    *,
    sentences: int | Literal["auto"] = 3,
    max_sentences: int | Literal["auto"] = "auto",
    tokenizer: str = "auto",
    seed: int = 0,
    limit: int | None = None,
    processes: int | None = None,
    **reading: Unpack[Reading],
) -> "Corpus":
    """Read, split and score a corpus once, for any number of studies.

    Nothing is done if `out` already holds this corpus with these settings.

    Example:
        >>> leadsum.prepare("articles.csv", "corpora/news", sentences="auto").sentences

    Args:
        path: The corpus: a file, folder, glob, archive or s3:// location.
        out: A new folder or s3:// prefix, or one that was prepared before.
        sentences: Sentences in a summary. "auto" chooses from the training documents.
        max_sentences: Sentences read of each document. "auto" reads up to 5,000.
        tokenizer: ROUGE's words: "english" (as rouge-score), "unicode", or "auto" to suit the text.
        seed: The seed of the sample, and of the splits where the corpus has none.
        limit: Keep only a seeded sample of this many documents of each split.
        processes: How many processes share the work. One a core by default.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        The prepared corpus. Its `sentences` and `max_sentences` are numbers, even if "auto" was asked for.

    Raises:
        InputError: If the files cannot be read, a setting is out of range, or `out` holds other files.
    """
    from orchestrator.storage.corpora import prepare_into, warn_of_copies, warn_of_unread
    from trainables.corpus.preparation import Preparation
    from trainables.corpus.readers import ReadOptions

    settings = Preparation(
        sentences=sentences,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        seed=seed,
        limit=limit,
        group_field=reading.get("group_field"),
    )
    corpus = prepare_into(path, out, settings, ReadOptions(**reading), processes)
    warn_of_copies(corpus)
    warn_of_unread(corpus)
    return corpus


def audit(
    path: str | Path,
    *,
    split: str | None = None,
    per_document: str | Path | None = None,
    sentences: int | Literal["auto"] | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    tokenizer: str | None = None,
    seed: int | None = None,
    limit: int | None = None,
    processes: int | None = None,
    **reading: Unpack[Reading],
) -> "Audit":
    """Tell, without training, whether a model is worth training, and at what length.

    A prepared corpus keeps the settings that it was made with, and giving others is an error. The best lead
    and the advice never come from test documents, and the verdict and the advice come from whole documents.

    Example:
        >>> leadsum.audit("calls.csv")["advice"]["sentences"]

    Args:
        path: The corpus, as files or prepared.
        split: "train", "validation" or "test". All of them by default.
        per_document: A file to write, with a JSON line for each document.
        sentences: Sentences in the lead and in the oracle: 3 by default, and with "auto" the advised number.
        max_sentences: Sentences of each document that the oracle reads. All by default, as with "auto".
        tokenizer: ROUGE's words: "english" (as rouge-score), "unicode", or by default "auto".
        seed: The seed of the sample, and of the splits where the corpus has none. 0 by default.
        limit: Keep only a seeded sample of this many documents of each split.
        processes: How many processes prepare the corpus. One a core by default.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        The object that `audit --json` prints, with the `verdict`, the `advice` and the figures behind them.

    Raises:
        InputError: If the corpus cannot be read, or `per_document` cannot be written.
    """
    from orchestrator.evaluation.audit import audit_corpus, check_destination, run_command, write_per_document
    from orchestrator.storage.corpora import named_split, open_corpus
    from trainables.corpus.document import SPLITS
    from trainables.corpus.readers import ReadOptions
    from trainables.errors import unknown

    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if per_document is not None:
        check_destination(str(per_document), str(path))
    command = run_command(str(path), ReadOptions(**reading), tokenizer, seed, limit)
    corpus = open_corpus(
        path,
        sentences=sentences,
        max_sentences=max_sentences,
        tokenizer=tokenizer,
        seed=seed,
        limit=limit,
        processes=processes,
        **reading,
    )
    parts = {split: named_split(corpus, split)} if split else {n: corpus.part(n) for n in corpus.parts}
    found = audit_corpus(corpus, parts, command)
    if per_document is not None:
        write_per_document(str(per_document), corpus, list(parts.values()))
    return found
