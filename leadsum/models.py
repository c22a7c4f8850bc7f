"""JOINED:
A model of format 1 has no checksums, but while it lies in its study, the stage that made it has them.

The best model of a study that has no results yet, found in its ledgers.

From the name that a user gives a model to a folder on this machine.

Loading a model by the name that the user gives, and summarising files with it.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.search.ledger import Ledger
from orchestrator.storage import Storage, localize, open_storage
from orchestrator.storage.manifests import Manifest, read_manifest
from orchestrator.storage.results import FORMAT, RESULTS
from orchestrator.storage.study_folder import open_study
from orchestrator.wording import redact
from trainables.corpus.document import Document
from trainables.corpus.readers import ReadOptions, read_inputs
from trainables.errors import InputError
from trainables.formats import file_digest, read_description
from trainables.inference.devices import check_device
from trainables.inference.loading import load_summarizer
from trainables.inference.model import Model
from trainables.inference.pickers import LeadPicker
from trainables.inference.summary import Summary, writing_page
from trainables.length import CountOrAuto
from trainables.model_folder import DESCRIPTION, check_files, read_model_description


def checksums_in_study(folder: Path) -> dict[str, str]:
    """Those of the model exported to `folder`. There are none if no study can vouch for it."""
    try:
        manifest, source = _origin(folder)
    except (OSError, ValueError, LookupError, TypeError):  # no study, or a damaged one
        return {}
    checksums = {
        file.removeprefix(f"{source}/"): entry["sha256"] for file, entry in manifest.files_in(source).items()
    }
    is_same_model = checksums.get(DESCRIPTION) == file_digest(folder / DESCRIPTION)
    return checksums if is_same_model else {}


def _origin(folder: Path) -> tuple[Manifest, str]:
    """The stage that the model was copied from, and the model's folder within it."""
    study, name = open_storage(folder.parent.parent), folder.name
    description = study.read_json("study.json")
    if not description["exported"][f"{folder.parent.name}/{name}"]:
        raise LookupError("the export was cut short")
    stages = {
        stage: manifest
        for stage in (f"train/{name}", f"search/{name}", "assemble")
        if stage in description["stages"] and (manifest := read_manifest(study, description["stages"][stage]))
    }
    if f"train/{name}" in description["stages"] and not stages[f"train/{name}"].result["with_winner"]:
        manifest = stages[f"train/{name}"]
    elif f"search/{name}" in stages:
        manifest = stages[f"search/{name}"]
    else:
        return stages["assemble"], f"models/{name}"
    kept = manifest.result["kept"][0]
    return manifest, f"trials/{kept['trial']}/rounds/{kept['round']}/model"


_MODEL = re.compile(
    rf"(?P<stage>stages/(search|train)/(?P<system>[^/]+)/[^/]+)/trials/\d+/rounds/\d+/model/{DESCRIPTION}"
)

log = logging.getLogger("leadsum")


class _Found(NamedTuple):
    gain: float  # over the lead, which compares trials that were validated on different documents
    system: str
    trial: int
    folder: str


def best_so_far(study: Storage) -> str | None:
    """The folder of the best summariser whose trial has ended. Specialists and classifiers do not count."""
    systems = open_study(study.location)[1]["study"]["systems"]
    files, found = study.list("stages"), []
    stages = {match["stage"]: match["system"] for match in map(_MODEL.fullmatch, files) if match}
    for stage, system in stages.items():
        if system not in systems or systems[system].get("perturbation", "original") != "original":
            continue
        for trial in Ledger(study, stage).read():
            if trial.has_model:
                folder = f"{stage}/trials/{trial.number}/rounds/{trial.best_round}/model"
                if f"{folder}/{DESCRIPTION}" in files:
                    found.append(
                        _Found(trial.history[trial.best_round - 1]["gain"], system, trial.number, folder)
                    )
    if not found:
        return None
    best = max(found)
    log.warning(
        "The study in %s is unfinished. This is its best model so far: trial %d of %s.",
        study.location,
        best.trial,
        best.system,
    )
    return best.folder


_CHOICES = "Name a model folder, a study folder, a Hub model (owner/name), an MLflow models:/ URI or `lead`."
_HUB_NAME = re.compile(r"(?P<scheme>hf://)?(?P<name>(?P<owner>\w[\w.-]*)/[\w.-]+)(@(?P<revision>.+))?")


def find_model(name: str | Path, revision: str | None = None) -> Path:
    """The folder of the model that `leadsum.load_model` would load, downloaded if need be."""
    if hub := _hub_name(name, revision):
        return _from_hub(hub, revision)
    if revision is not None:
        raise InputError(
            f"Only a model on the Hugging Face Hub has a revision, and {str(name)!r} is not one."
        )
    if str(name).startswith("models:/"):
        from orchestrator.tracking.mlflow.registry import download_model

        return download_model(str(name))
    if "://" not in str(name) and not (str(name) and Path(name).expanduser().is_dir()):
        raise InputError(f"There is no model at {str(name)!r}: it is not a folder. {_CHOICES}")
    storage = open_storage(name)
    folder = storage.fetch("" if storage.exists(DESCRIPTION) else _recommended(storage))
    if read_model_description(folder)["format"] == 1:
        check_files(folder, checksums_in_study(folder))
    return folder


def _hub_name(name: str | Path, revision: str | None) -> re.Match[str] | None:
    """`runs/laptp` has the form of a Hub name, but beside a folder `runs` it is a mistyped path."""
    match = _HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None or match["scheme"]:
        return match
    if Path(name).exists():
        return None
    has_revision = revision is not None or match["revision"] is not None
    return match if has_revision or not Path(match["owner"]).exists() else None


def _from_hub(hub: re.Match[str], revision: str | None) -> Path:
    from trainables.inference.hub import NotOnHubError, download_from_hub

    if revision is not None and hub["revision"] not in (None, revision):
        raise InputError(f"{hub.string} names another revision than {revision!r}. Give only one.")
    try:
        return download_from_hub(hub["name"], revision or hub["revision"])
    except NotOnHubError as error:
        raise InputError(f"There is no model at {hub.string!r}: it is not a folder, and {error}.") from error


def _recommended(study: Storage) -> str:
    if not study.exists(RESULTS):
        if study.exists("stages"):
            if folder := best_so_far(study):
                return folder
            raise InputError(f"The study in {study.location} has no model yet. Run it again to finish it.")
        raise InputError(f"{study.location} has neither {DESCRIPTION} nor {RESULTS}. {_CHOICES}")
    system = read_description(study.fetch(RESULTS), FORMAT).get("recommended")
    if not isinstance(system, str) or "/" in system or not system.strip("."):
        raise InputError(f"{study.location}/{RESULTS} recommends no model. Name a folder in its models/.")
    return f"models/{system}"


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
        return Model(LeadPicker(), name="lead", label="lead")
    folder = find_model(name, revision)
    shown = str(name).rstrip("/") + (f"@{revision}" if revision and "@" not in str(name) else "")
    if folder.parent.name == "models" and not shown.endswith(f"models/{folder.name}"):
        shown += f" (models/{folder.name})"  # which a study recommends
    return replace(load_summarizer(folder, device), name=str(name), label=redact(shown))


def summarize(
    model: str | Path | Model,
    path: str | Path | None = None,
    sentences: CountOrAuto | None = None,
    *,
    words: int | None = None,
    max_sentences: CountOrAuto | None = None,
    html: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    text_field: str | None = None,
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
        text_field: The field that holds the article. It is guessed by default, as are the next three.
        id_field: The field that holds the id.
        language: The language whose rules split sentences, such as "fr".
        encoding: The files' encoding, such as "cp1250".
    """
    if isinstance(model, Model) and (revision or device):
        raise InputError("This model is loaded already: give its revision and its device to load_model().")
    if html is not None:
        _check_page(Path(html).expanduser(), path)
    loaded = model if isinstance(model, Model) else load_model(model, revision=revision, device=device)
    loaded = loaded.with_length(sentences, words, max_sentences)
    reading = ReadOptions(
        text_field=text_field,
        id_field=id_field,
        language=language,
        encoding=encoding,
    )
    if path is None or str(path) == "-":  # whoever writes to the pipe may be waiting for each answer
        name, documents, batch_size = "Standard input", read_inputs(None, reading), 1
    else:
        name, documents, batch_size = str(path), read_inputs(_local(path), reading), 32
    summaries = loaded.summarize_all(_unless_all_blank(documents, name), batch_size=batch_size)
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
