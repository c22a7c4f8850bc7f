"""From the name in a study's `init_from` to the model or the study that it stands for."""

from pathlib import Path

from orchestrator.api.model_names import find_model
from orchestrator.api.studies import stored_context
from orchestrator.artifacts import study_folder
from orchestrator.stages.kinds import Kind
from orchestrator.storage import open_storage
from search_spaces.earlier_study import EarlierStudy, Winner
from search_spaces.schema import Study
from search_spaces.stored_model import StoredModel
from trainables.errors import InputError


def find_origin(study: Study) -> StoredModel | EarlierStudy | None:
    """What the study starts from, if anything. A model is downloaded if need be."""
    name = study.init_from
    if name is None:
        return None
    try:
        if name == "lead":
            raise InputError("The lead has no weights to fine-tune.")
        if _is_study(name):
            return _earlier_study(name)
        return StoredModel.read(find_model(name))
    except InputError as error:
        raise InputError(f"init_from: {error}") from error


def _is_study(name: str) -> bool:
    is_folder = name.lower().startswith("s3://") or Path(name).is_dir()
    return is_folder and open_storage(name).exists(study_folder.DESCRIPTION)


def _earlier_study(location: str) -> EarlierStudy:
    storage, description = study_folder.open_study(location)
    if not description["stages"]:
        raise InputError(f"The study in {location} has no results yet. Run it again to finish it.")
    context = stored_context(storage, description)
    systems = context.study.trained()
    best = {name: context.kept(Kind.SEARCH, name)[0] for name in systems if context.has(Kind.SEARCH, name)}
    # A specialist is scored on some of the documents only, so it comes after the ordinary systems.
    order = sorted(best, key=lambda name: (name not in context.study.systems, -best[name].score))
    return EarlierStudy(location, [Winner(name, systems[name].model, best[name].params) for name in order])
