"""The best model of a study that has no results yet, found in its ledgers."""

import logging
import re
from typing import NamedTuple

from orchestrator.artifacts.study_folder import open_study
from orchestrator.search.ledger import Ledger
from orchestrator.storage import Storage
from trainables.model_folder import DESCRIPTION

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
