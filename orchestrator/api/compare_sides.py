"""What each name that `leadsum.compare` is given stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.side_by_side.stored import StoredSystem
from orchestrator.api.studies import stored_context
from orchestrator.artifacts.results import FORMAT, RESULTS
from orchestrator.artifacts.study_folder import DESCRIPTION, open_study
from orchestrator.stages.kinds import Kind
from orchestrator.storage import open_storage
from search_spaces.schema import Study
from trainables.errors import InputError, unknown
from trainables.formats import read_description
from trainables.summarizing import Model

_IN_STUDY = re.compile(r"(?P<study>.+)/models/(?P<system>[^/]+)")


@dataclass(frozen=True)
class Side:
    given: str | Path | Model
    folder: str | None = None  # of its study, if it is a study or one of a study's models
    system: str | None = None  # in that study; None for an unfinished one

    def study(self) -> Study | None:
        return Study.model_validate(open_study(self.folder)[1]["study"]) if self.folder else None

    def stored(self, name: str) -> StoredSystem:
        """Its outputs in its study. `name` is what to call it in an error."""
        if self.folder is None:
            hint = " A study's own lead is STUDY/models/lead." if self.given == "lead" else ""
            raise InputError(
                f"{name} is not a study, nor a model in a study's folder, so it has no stored summaries. "
                f"To run a model, give --data PATH.{hint}"
            )
        storage, description = open_study(self.folder)
        if self.system is None or Kind.ASSEMBLE not in description["stages"]:
            raise InputError(f"The study in {self.folder} has no results yet. `leadsum run` resumes it.")
        outputs = StudyOutputs(stored_context(storage, description))
        if self.system not in outputs.systems:
            raise unknown("system", self.system, outputs.systems)
        return StoredSystem(outputs, self.system)


def find_sides(given: Sequence[str | Path | Model]) -> dict[str, Side]:
    """By the name that each is shown under. A name that is given twice gets a number."""
    if odd := [one for one in given if not isinstance(one, str | Path | Model)]:
        raise InputError(f"Give each study or model as an argument of its own, but got {odd[0]!r}.")
    if len(given) < 2:
        raise InputError("Name at least two studies or models to compare.")
    sides, seen = {}, Counter[str]()
    for number, one in enumerate(given, start=1):
        name = f"model {number}" if isinstance(one, Model) else str(one)
        seen[name] += 1
        sides[name if seen[name] == 1 else f"{name} ({seen[name]})"] = _side(one)
    return sides


def _side(given: str | Path | Model) -> Side:
    if isinstance(given, Model) or given == "lead":
        return Side(given)
    if str(given).startswith("s3://"):
        location = str(given).rstrip("/")
    else:
        location = Path(given).expanduser().resolve().as_posix()
    if _is_study(location):
        storage = open_storage(location)
        results = read_description(storage.fetch(RESULTS), FORMAT) if storage.exists(RESULTS) else {}
        return Side(given, location, results.get("recommended"))
    if (match := _IN_STUDY.fullmatch(location)) and _is_study(match["study"]):
        return Side(given, match["study"], match["system"])
    return Side(given)


def _is_study(location: str) -> bool:
    is_folder = location.startswith("s3://") or Path(location).is_dir()
    return is_folder and open_storage(location).exists(DESCRIPTION)
