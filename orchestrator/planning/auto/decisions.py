"""What was decided and why, and the study that follows from it."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import yaml

from orchestrator.analysis.decisions import DECISIONS, FORMAT
from orchestrator.storage import Storage
from orchestrator.storage.redaction import redact
from search_spaces.loading import load_study
from search_spaces.schema import Study
from trainables.formats import check_format, digest

AUTO = "auto"
MAIN = "coverage"  # the system of auto.yaml
QUICK = "coverage_quick"
WIDE = "coverage_wide"
PRETRAINED = "coverage_pretrained"
Changes = dict[str, object]  # dotted keys and their values

RESOLVED = "study.yaml"
_HEADING = "# Planned by `leadsum run auto`. Edit it, then: leadsum run THIS_FILE --out ITS_FOLDER\n"

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Decision:
    topic: str
    choice: str
    reason: str
    settings: Changes = field(default_factory=dict)  # that carry it out

    def sentence(self) -> str:
        return f"{self.topic}: {self.choice}. {self.reason}"


def load_auto(changes: Changes, decisions: Sequence[Decision] = ()) -> Study:
    """auto.yaml, then the decisions, then the user's changes, less those to a system that is not planned."""
    own = {key: value for key, value in changes.items() if applies(key, decisions)}
    planned = _settings(decisions)
    dropped = {key for key in own if own[key] is None and key in planned}
    study = load_study(AUTO, {key: value for key, value in (planned | own).items() if key not in dropped})
    systems = dict(sorted(study.systems.items(), key=lambda item: item[0] != QUICK))  # it has to start first
    return study.model_copy(update={"systems": systems})


def overruled(decision: Decision, changes: Changes) -> Decision:
    """The decision as it stands once the user's changes, which win over it, have been made."""
    if any(is_dropped(key, changes) for key in decision.settings):
        return Decision(decision.topic, "none", "You turned it off.")
    own = [
        key for key in changes if any(f"{key}.".startswith(f"{planned}.") for planned in decision.settings)
    ]
    yours = " and ".join(f"{key}={changes[key]}" for key in own)
    return replace(decision, choice=f"{decision.choice}, but with your {yours}") if own else decision


def is_dropped(key: str, changes: Changes) -> bool:
    """Whether the user has set this key, or one that holds it, to null."""
    return any(value is None and f"{key}.".startswith(f"{own}.") for own, value in changes.items())


def _settings(decisions: Sequence[Decision]) -> Changes:
    return {key: value for decision in decisions for key, value in decision.settings.items()}


def applies(key: str, decisions: Sequence[Decision]) -> bool:
    """False for a key of a system that is planned only at times, and has not been."""
    system = ".".join(key.split(".")[:2])
    return system not in [f"systems.{name}" for name in (QUICK, WIDE, PRETRAINED)] or system in _settings(
        decisions
    )


def planned_seconds(storage: Storage) -> float:
    """The longest time that this folder's study has been planned for, if it has been."""
    return _stored(storage).get("seconds", 0)


def store_plan(storage: Storage, study: Study, decisions: list[Decision], seconds: float) -> None:
    """Write the resolved study and its reasons. A study file that has been edited is kept beside it."""
    settings = study.model_dump(exclude_unset=True)
    if study.tracking.uri:
        settings["tracking"]["uri"] = redact(study.tracking.uri)
    comments = "".join(f"# {' '.join(decision.sentence().split())}\n" for decision in decisions)
    text = (
        _HEADING
        + comments
        + yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
    )
    if storage.exists(RESOLVED):
        found = storage.read(RESOLVED)
        if (checksum := digest(found.hex())) != _stored(storage).get("checksum"):
            storage.write(copy := f"study-edited-{checksum[:6]}.yaml", found)
            log.warning("%s had been edited, and is kept as %s.", RESOLVED, copy)
    storage.write(RESOLVED, text.encode())
    content = {"seconds": seconds, "checksum": digest(text.encode().hex())}
    storage.write_json(DECISIONS, {"format": FORMAT, **content, "decisions": [*map(asdict, decisions)]})


def _stored(storage: Storage) -> dict:
    if not storage.exists(DECISIONS):
        return {}
    return check_format(storage.read_json(DECISIONS), FORMAT, f"{storage.location}/{DECISIONS}")
