"""Loading a model by the name that the user gives, and summarising files with it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.api.model_names import find_model
from orchestrator.storage import localize
from orchestrator.storage.redaction import redact
from trainables.corpus.document import Document
from trainables.corpus.readers import ReadOptions, read_inputs
from trainables.errors import InputError
from trainables.inference.arguments import Amount
from trainables.inference.devices import check_device
from trainables.inference.page import writing_page
from trainables.summarizing import Model, Summary, lead, load_summarizer


def load_model(name: str | Path, *, revision: str | None = None, device: str | None = None) -> Model:
    """Load a model, after checking its files against their checksums.

    Example:
        >>> leadsum.load_model("runs/news").summarize(article).sentences

    Args:
        name: A model folder; a study folder, for its recommended model; either of them on S3; a model on the
            Hugging Face Hub, as "owner/name" or "owner/name@revision"; an MLflow "models:/" URI; or "lead".
        revision: A branch, a tag or a commit of a model on the Hub.
        device: "cpu", "cuda" or "cuda:N". By default, the GPU if there is one.

    Raises:
        InputError: If there is no such model or device, or if a file of the model is damaged.
    """
    check_device(device)
    if name == "lead" and revision is None:
        return Model(lead, name="lead", label="lead")
    folder = find_model(name, revision)
    shown = str(name).rstrip("/") + (f"@{revision}" if revision and "@" not in str(name) else "")
    if folder.parent.name == "models" and not shown.endswith(f"models/{folder.name}"):
        shown += f" (models/{folder.name})"  # which a study recommends
    return replace(load_summarizer(folder, device), name=str(name), label=redact(shown))


def summarize(
    model: str | Path | Model,
    path: str | Path | None = None,
    sentences: Amount | None = None,
    *,
    words: int | None = None,
    max_sentences: Amount | None = None,
    html: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
) -> Iterator[Summary]:
    """Summarise each document of a file or a folder, in order, as it is read.

    Empty summaries and unread text are reported as warnings of the `leadsum` logger.

    Args:
        model: A `Model`, or any name that `load_model` takes.
        path: Plain text, a corpus file or a folder, on disk or on S3. None or "-" is standard input.
        sentences: How many sentences to pick, or "auto" to let the model choose.
        words: The most words that a summary may have, counted between spaces. Beside `sentences`, both are
            caps. Either of them replaces the model's own length.
        max_sentences: How many sentences of a document to read, or "auto" for whole documents.
        html: A file in which to write a page that shows each document with its picks and scores. It grows as
            the summaries are taken.
        revision: As for `load_model`, and so is `device`. Neither goes with a `Model`, which is loaded.
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds a reference summary, which is not read.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
    """
    if isinstance(model, Model) and (revision or device):
        raise InputError("This model is loaded already: give its revision and its device to load_model().")
    if html is not None:
        _check_page(Path(html).expanduser(), path)
    loaded = model if isinstance(model, Model) else load_model(model, revision=revision, device=device)
    loaded.limits(sentences, words, max_sentences)  # a bad length is refused before anything is read
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
    )
    if path is None or str(path) == "-":  # whoever writes to the pipe may be waiting for each answer
        name, documents, batch_size = "Standard input", read_inputs(None, reading), 1
    else:
        name, documents, batch_size = str(path), read_inputs(_local(path), reading), 32
    summaries = loaded.summarize_all(
        _unless_all_blank(documents, name), sentences, batch_size, words=words, max_sentences=max_sentences
    )
    file = redact(name)
    summaries = (replace(summary, file=file) for summary in summaries)
    return summaries if html is None else writing_page(summaries, Path(html).expanduser())


def _local(path: str | Path) -> str | Path:
    source = localize(str(path)) if "://" in str(path) else path
    if any(Path(source).glob("*/oracle_picks.ends")):
        raise InputError(f"{path} is a prepared corpus. Summarise the files that it was made from.")
    return source


def _check_page(page: Path, path: str | Path | None) -> None:
    if path is not None and page.resolve().is_relative_to(Path(path).expanduser().resolve()):
        raise InputError(
            f"The page {page} would overwrite the input, or be read as part of it. Name another."
        )


def _unless_all_blank(documents: Iterator[Document], source: str) -> Iterator[Document]:
    """A blank document among others keeps its place in the output; nothing but blanks is an error."""
    head = []
    for document in documents:
        head.append(document)
        if document.sentences:
            break
    else:
        raise InputError(f"{source} holds no text to summarise.")
    yield from head
    yield from documents
