"""From what the user typed to a checked study and its stages. Nothing is written yet."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orchestrator.planning.revisions import read_plugins
from orchestrator.planning.stage_graph import plan_stages
from orchestrator.stages.base import Stage
from orchestrator.storage import localize
from search_spaces.earlier_study import EarlierStudy, started_spaces
from search_spaces.fine_tuning import fine_tuning_spaces
from search_spaces.schema import Study
from search_spaces.spaces import Space, build_spaces
from search_spaces.stored_model import StoredModel
from trainables.corpus.readers import corpus_files
from trainables.errors import InputError
from trainables.plugins import load_plugin

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class StudyPlan:
    study: Study
    source: str | None  # the corpus on this node; None is the embedded sample
    plugins: dict[str, str]
    spaces: dict[str, Space]
    stages: list[Stage]


def build_plan(
    study: Study,
    until: str | None = None,
    needs_data: bool = True,
    origin: StoredModel | EarlierStudy | None = None,
) -> StudyPlan:
    """`origin` is what the study's `init_from` names: see `api.init_from.find_origin`."""
    source = _source(study, needs_data)
    plugins = read_plugins(study.plugins)
    for name, code in plugins.items():
        load_plugin(name, code)
    spaces = _spaces(study, origin)
    return StudyPlan(study, source, plugins, spaces, plan_stages(study, spaces, source, until))


def _spaces(study: Study, origin: StoredModel | EarlierStudy | None) -> dict[str, Space]:
    if isinstance(origin, StoredModel):
        return fine_tuning_spaces(study, origin)
    if isinstance(origin, EarlierStudy):
        return started_spaces(study, origin)
    assert study.init_from is None, "a study with init_from needs its origin"
    return build_spaces(study)


def _source(study: Study, needs_data: bool) -> str | None:
    if study.data.path is not None:
        source = localize(study.data.path) if study.data.path else ""
        corpus_files(source)
        return str(Path(source))
    if needs_data and not study.data.sample:
        raise InputError(f"The study {study.name} needs a corpus: pass --data PATH.")
    return None
