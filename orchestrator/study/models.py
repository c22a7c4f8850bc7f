"""From the name that a user gives a model to the model, loaded.

A name may be a model's folder, a study's (for its recommended model), either of them on S3, a model on the
Hugging Face Hub or one in MLflow's registry. Summarising goes through here, so nothing heavy is imported.
"""

import logging
import re
from dataclasses import replace
from pathlib import Path

from orchestrator.search.ledger import Ledger
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.manifests import Manifest, read_manifest
from orchestrator.storage.results import FORMAT, RESULTS
from orchestrator.storage.study_folder import open_study
from orchestrator.wording import redact
from trainables.devices import check_device
from trainables.errors import InputError
from trainables.formats import file_digest, read_description
from trainables.inference.loading import load_summarizer
from trainables.inference.model import Model
from trainables.inference.pickers import LeadPicker, LexRankPicker
from trainables.model_folder import DESCRIPTION, check_files, read_model_description

BUILT_IN_MODELS: dict[str, LeadPicker | LexRankPicker] = {"lead": LeadPicker(), "lexrank": LexRankPicker()}

_CHOICES = (
    "Name a model folder, a study folder, a Hub model (owner/name), an MLflow models:/ URI, `lead` or "
    "`lexrank`."
)
_HUB_NAME = re.compile(r"(?P<scheme>hf://)?(?P<name>(?P<owner>\w[\w.-]*)/[\w.-]+)(@(?P<revision>.+))?")
_TRIAL_MODEL = re.compile(
    rf"(?P<stage>stages/(search|train)/(?P<system>[^/]+)/[^/]+)/trials/\d+/rounds/\d+/model/{DESCRIPTION}"
)

_log = logging.getLogger("leadsum")


def open_model(name: str | Path, revision: str | None = None, device: str | None = None) -> Model:
    """Load a model. The arguments are those of `leadsum.load_model`."""
    check_device(device)
    if isinstance(name, str) and name in BUILT_IN_MODELS and revision is None:
        return Model(BUILT_IN_MODELS[name], name=name, label=name)
    folder = find_model(name, revision)
    shown = str(name).rstrip("/") + (f"@{revision}" if revision and "@" not in str(name) else "")
    if folder.parent.name == "models" and not shown.endswith(f"models/{folder.name}"):
        shown += f" (models/{folder.name})"  # which a study recommends
    return replace(load_summarizer(folder, device), name=str(name), label=redact(shown))


def find_model(name: str | Path, revision: str | None = None) -> Path:
    """The model's folder on this machine, downloaded if need be."""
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
        check_files(folder, _checksums_in_study(folder))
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
            if folder := _best_so_far(study):
                return folder
            raise InputError(f"The study in {study.location} has no model yet. Run it again to finish it.")
        raise InputError(f"{study.location} has neither {DESCRIPTION} nor {RESULTS}. {_CHOICES}")
    system = read_description(study.fetch(RESULTS), FORMAT).get("recommended")
    if not isinstance(system, str) or "/" in system or not system.strip("."):
        raise InputError(f"{study.location}/{RESULTS} recommends no model. Name a folder in its models/.")
    return f"models/{system}"


def _best_so_far(study: Storage) -> str | None:
    """The folder of the best summariser whose trial has ended. Specialists and classifiers do not count."""
    systems = open_study(study.location)[1]["study"]["systems"]
    files, found = study.list("stages"), []
    stages = {match["stage"]: match["system"] for match in map(_TRIAL_MODEL.fullmatch, files) if match}
    for stage, system in stages.items():
        if system not in systems or systems[system].get("perturbation", "original") != "original":
            continue
        for trial in Ledger(study, stage).read():
            if trial.has_model:
                folder = f"{stage}/trials/{trial.number}/rounds/{trial.best_round}/model"
                if f"{folder}/{DESCRIPTION}" in files:
                    # The gain over the lead compares trials that were validated on different documents.
                    found.append((trial.history[trial.best_round - 1]["gain"], system, trial.number, folder))
    if not found:
        return None
    _, system, number, folder = max(found)
    message = "The study in %s is unfinished. This is its best model so far: trial %d of %s."
    _log.warning(message, study.location, number, system)
    return folder


def _checksums_in_study(folder: Path) -> dict[str, str]:
    """A model of format 1 has no checksums, but while it lies in its study, the stage that made it has."""
    try:
        manifest, source = _exported_from(folder)
    except (OSError, ValueError, LookupError, TypeError):  # no study, or a damaged one
        return {}
    checksums = {
        file.removeprefix(f"{source}/"): entry["sha256"] for file, entry in manifest.files_in(source).items()
    }
    is_same_model = checksums.get(DESCRIPTION) == file_digest(folder / DESCRIPTION)
    return checksums if is_same_model else {}


def _exported_from(folder: Path) -> tuple[Manifest, str]:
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
