"""A model of format 1 has no checksums, but while it lies in its study, the stage that made it has them."""

from pathlib import Path

from orchestrator.artifacts.manifests import Manifest, read_manifest
from orchestrator.storage import open_storage
from trainables.formats import file_digest
from trainables.model_folder import DESCRIPTION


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
