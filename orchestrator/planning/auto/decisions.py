"""What was decided and why, as it is printed and stored."""

import logging
from dataclasses import asdict, dataclass, field

import yaml

from orchestrator.storage import Storage
from orchestrator.storage.redaction import redact
from search_spaces.schema import Study
from trainables.formats import check_format, digest

FORMAT = 1
DECISIONS = "decisions.json"
RESOLVED = "study.yaml"
_HEADING = "# Planned by `leadsum run auto`. Edit it, then: leadsum run THIS_FILE --out ITS_FOLDER\n"

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Decision:
    topic: str
    choice: str
    reason: str
    settings: dict[str, object] = field(default_factory=dict)  # the study's dotted keys that carry it out

    def sentence(self) -> str:
        return f"{self.topic}: {self.choice}. {self.reason}"


def planned_seconds(storage: Storage) -> float:
    """The longest time that this folder's study has been planned for, if it has been."""
    return _stored(storage).get("seconds", 0)


def store_plan(storage: Storage, study: Study, decisions: list[Decision], seconds: float) -> None:
    """Write the resolved study and its reasons. A study file that has been edited is kept beside it."""
    settings = study.model_dump(exclude_unset=True)
    if study.tracking.uri:
        settings["tracking"]["uri"] = redact(study.tracking.uri)
    comments = "".join(f"# {' '.join(decision.sentence().split())}\n" for decision in decisions)
    text = _HEADING + comments + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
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
