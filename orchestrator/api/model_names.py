"""From the name that a user gives a model to a folder on this machine."""

import re
from pathlib import Path

from orchestrator.api.model_checksums import checksums_in_study
from orchestrator.artifacts.results import FORMAT, RESULTS
from orchestrator.storage import Storage, open_storage
from trainables.errors import InputError
from trainables.formats import read_description
from trainables.model_folder import DESCRIPTION, check_files, read_model_description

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
        from orchestrator.tracking.mlflow.download import download_model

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
            from orchestrator.api.unfinished import best_so_far

            if folder := best_so_far(study):
                return folder
            raise InputError(f"The study in {study.location} has no model yet. Run it again to finish it.")
        raise InputError(f"{study.location} has neither {DESCRIPTION} nor {RESULTS}. {_CHOICES}")
    system = read_description(study.fetch(RESULTS), FORMAT).get("recommended")
    if not isinstance(system, str) or "/" in system or not system.strip("."):
        raise InputError(f"{study.location}/{RESULTS} recommends no model. Name a folder in its models/.")
    return f"models/{system}"
