"""`load_model` and `summarize`. They need no Ray, MLflow, Optuna or pydantic, and for a baseline no torch."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from trainables.errors import InputError, explaining_missing_libraries

if TYPE_CHECKING:
    from trainables.corpus.document import Document
    from trainables.inference.model import Model
    from trainables.inference.summary import Summary


def load_model(name: str | Path, *, revision: str | None = None, device: str | None = None) -> "Model":
    """Load a model, after checking its files against their checksums.

    Example:
        >>> leadsum.load_model("runs/news").summarize(article).sentences

    Args:
        name: A model folder; a study folder, for its recommended model; either of them on S3; a model on the
            Hugging Face Hub, as "owner/name" or "owner/name@revision"; an MLflow "models:/" URI; or a
            baseline that needs no training, "lead" or "lexrank".
        revision: A branch, a tag or a commit of a model on the Hub.
        device: "cpu", "cuda" or "cuda:N". By default, the GPU if there is one.

    Returns:
        The model, ready to summarise.

    Raises:
        InputError: If there is no such model or device, or if a file of the model is damaged.
    """
    from orchestrator.study.models import open_model

    with explaining_missing_libraries():
        return open_model(name, revision, device)


def summarize(
    model: "str | Path | Model",
    path: str | Path | None = None,
    sentences: int | Literal["auto"] | None = None,
    *,
    words: int | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    html: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
) -> Iterator["Summary"]:
    """Summarise each document of a file or a folder.

    Empty summaries and unread text are reported as warnings of the `leadsum` logger.

    Example:
        >>> for summary in leadsum.summarize("runs/news", "articles.csv", words=60):
        ...     print(summary.id, summary.sentences)

    Args:
        model: A model or study folder, a Hub name, an MLflow models:/ URI, "lead" or "lexrank". In
            Python, also a `Model`, which takes no `revision` or `device`.
        path: A document, a corpus file or a folder, on disk or on S3. Standard input by default, or with "-".
            A document may be plain text, a web page, Markdown, a PDF, a Word file, subtitles or a mail.
        sentences: Sentences in a summary, or "auto" to let the model choose. The model's own by default.
        words: The most words in a summary, counted between spaces. Beside `sentences`, both are caps, and
            either replaces the model's own length.
        max_sentences: Sentences of a document to read. "auto" reads whole documents.
        html: Also write a page that shows each document with its picks and scores. In Python, it grows as
            the summaries are taken.
        revision: The branch, tag or commit of a model on the Hub.
        device: "cpu", "cuda" or "cuda:N". By default, the GPU if there is one.
        text_field: The field that holds the article. Found by its name by default.
        id_field: The field that holds the id. Found by its name by default.
        language: The language whose rules split sentences, such as "fr". Guessed by default.
        encoding: The files' encoding, such as "cp1250". Detected by default.

    Returns:
        An iterator of the summaries, in order. The documents are read as the summaries are taken.

    Raises:
        InputError: If the model cannot be loaded, a length is out of range, or the input holds no text.
    """
    from orchestrator.storage import localize
    from orchestrator.wording import redact
    from trainables.corpus.readers import ReadOptions, read_inputs
    from trainables.inference.model import Model
    from trainables.inference.summary import writing_page

    if isinstance(model, Model) and (revision or device):
        raise InputError("This model is loaded already: give its revision and its device to load_model().")
    page = None if html is None else Path(html).expanduser()
    if page and path is not None and page.resolve().is_relative_to(Path(path).expanduser().resolve()):
        raise InputError(
            f"The page {page} would overwrite the input, or be read as part of it. Name another."
        )
    loaded = model if isinstance(model, Model) else load_model(model, revision=revision, device=device)
    loaded = loaded.with_length(sentences, words, max_sentences)
    reading = ReadOptions(text_field=text_field, id_field=id_field, language=language, encoding=encoding)
    if path is None or str(path) == "-":  # whoever writes to the pipe may be waiting for each answer
        name, documents, batch_size = "Standard input", read_inputs(None, reading), 1
    else:
        with explaining_missing_libraries():
            source = localize(str(path)) if "://" in str(path) else path
        if any(Path(source).glob("*/oracle_picks.ends")):
            raise InputError(f"{path} is a prepared corpus. Summarise the files that it was made from.")
        name, documents, batch_size = str(path), read_inputs(source, reading), 32
    summaries = loaded.summarize_all(_unless_all_blank(documents, name), batch_size=batch_size)
    file = redact(name)
    summaries = (replace(summary, file=file) for summary in summaries)
    return summaries if page is None else writing_page(summaries, page)


def _unless_all_blank(documents: Iterator["Document"], source: str) -> Iterator["Document"]:
    """A blank document among others keeps its place in the output; nothing but blanks is an error."""
    head = []
    with explaining_missing_libraries():  # a format's library is imported when its first file is read
        for document in documents:
            head.append(document)
            if document.sentences:
                break
        else:
            raise InputError(f"{source} holds no text to summarise.")
        yield from head
        yield from documents
