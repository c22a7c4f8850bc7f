"""Finding a model by the name that the user gives, and summarising files with it."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.storage import Storage, localize, open_storage
from trainables.corpus.readers import ReadOptions, read_inputs
from trainables.errors import InputError
from trainables.formats import read_description
from trainables.inference.arguments import Amount
from trainables.inference.notices import with_notices
from trainables.model_folder import DESCRIPTION
from trainables.summarizing import Model, Summary, lead, load_summarizer

_RESULTS = "results.json"
_RESULTS_FORMAT = 1
_CHOICES = "Name a model folder, a study folder or `lead`."


def load_model(name: str | Path) -> Model:
    """A model folder, the recommended model of a study folder, either of them on S3, or "lead"."""
    if name == "lead":
        return Model(lead)
    if "://" not in str(name) and not (str(name) and Path(name).expanduser().is_dir()):
        raise InputError(f"There is no model at {str(name)!r}: it is not a folder. {_CHOICES}")
    storage = open_storage(name)
    return load_summarizer(storage.fetch("" if storage.exists(DESCRIPTION) else _recommended(storage)))


def summarize(
    model: str | Path | Model,
    path: str | Path | None = None,
    sentences: Amount | None = None,
    *,
    words: int | None = None,
    max_sentences: Amount | None = None,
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
        text_field: The field that holds the article. It is guessed by default, as are the next four.
        summary_field: The field that holds a reference summary, which is not read.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
    """
    loaded = model if isinstance(model, Model) else load_model(model)
    _, reach = loaded.limits(sentences, words, max_sentences)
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
        documents, sentences, batch_size, words=words, max_sentences=max_sentences
    )
    return with_notices(_unless_all_blank(summaries, name), reach)


def _local(path: str | Path) -> str | Path:
    source = localize(str(path)) if "://" in str(path) else path
    if any(Path(source).glob("*/oracle_picks.ends")):
        raise InputError(f"{path} is a prepared corpus. Summarise the files that it was made from.")
    return source


def _recommended(study: Storage) -> str:
    if not study.exists(_RESULTS):
        if study.exists("stages"):
            raise InputError(f"The study in {study.location} has no model yet. Run it again to finish it.")
        raise InputError(f"{study.location} has neither {DESCRIPTION} nor {_RESULTS}. {_CHOICES}")
    system = read_description(study.fetch(_RESULTS), _RESULTS_FORMAT).get("recommended")
    if not isinstance(system, str) or "/" in system or not system.strip("."):
        raise InputError(f"{study.location}/{_RESULTS} recommends no model. Name a folder in its models/.")
    return f"models/{system}"


def _unless_all_blank(summaries: Iterator[Summary], source: str) -> Iterator[Summary]:
    """A blank document among others keeps its place in the output; nothing but blanks is an error."""
    head = []
    for summary in summaries:
        head.append(summary)
        if summary.article:
            break
    else:
        raise InputError(f"{source} holds no text to summarise.")
    yield from head
    yield from summaries
