"""Finding a model by the name that the user gives, and summarising files with it."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from orchestrator.storage import Storage, localize, open_storage
from trainables.corpus.readers import ReadOptions, read_inputs
from trainables.errors import InputError
from trainables.formats import read_description
from trainables.model_folder import DESCRIPTION
from trainables.summarizing import Model, Summary, lead, load_summarizer

_RESULTS = "results.json"
_RESULTS_FORMAT = 1
_CHOICES = "Name a model folder, a study folder or `lead`."
_log = logging.getLogger("leadsum")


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
    sentences: int | None = None,
    *,
    text_field: str | None = None,
    summary_field: str | None = None,
    id_field: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
) -> Iterator[Summary]:
    """A summary for each document at `path`, in order, as it is read. None or "-" is standard input."""
    loaded = model if isinstance(model, Model) else load_model(model)
    reading = ReadOptions(
        text_field=text_field,
        summary_field=summary_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
    )
    if path is None or str(path) == "-":  # whoever writes to the pipe may be waiting for each answer
        return _noting_blanks(
            loaded.summarize_all(read_inputs(None, reading), sentences, batch_size=1), "Standard input"
        )
    source = localize(str(path)) if "://" in str(path) else path
    if any(Path(source).glob("*/oracle_picks.ends")):
        raise InputError(f"{path} is a prepared corpus. Summarise the files that it was made from.")
    return _noting_blanks(loaded.summarize_all(read_inputs(source, reading), sentences), str(path))


def _recommended(study: Storage) -> str:
    if not study.exists(_RESULTS):
        if study.exists("stages"):
            raise InputError(f"The study in {study.location} has no model yet. Run it again to finish it.")
        raise InputError(f"{study.location} has neither {DESCRIPTION} nor {_RESULTS}. {_CHOICES}")
    system = read_description(study.fetch(_RESULTS), _RESULTS_FORMAT).get("recommended")
    if not isinstance(system, str) or "/" in system or not system.strip("."):
        raise InputError(f"{study.location}/{_RESULTS} recommends no model. Name a folder in its models/.")
    return f"models/{system}"


def _noting_blanks(summaries: Iterator[Summary], source: str) -> Iterator[Summary]:
    """A blank document among others keeps its place in the output; nothing but blanks is an error."""
    head = []
    for summary in summaries:
        head.append(summary)
        if summary.indices:
            break
    else:
        raise InputError(f"{source} holds no text to summarise.")
    for summary in itertools.chain(head, summaries):
        if not summary.indices:
            _log.warning("Document %s has no text, so its summary is empty.", summary.id)
        yield summary
