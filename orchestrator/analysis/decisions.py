"""What `leadsum run auto` decided, as it stored it at the top of the study's folder."""

from typing import TypedDict

from orchestrator.storage import Storage
from trainables.formats import read_description

FORMAT = 1
DECISIONS = "decisions.json"


class Decision(TypedDict):
    topic: str
    choice: str
    reason: str


def read_decisions(storage: Storage) -> list[Decision]:
    """Empty for a study that was not planned automatically."""
    if not storage.exists(DECISIONS):
        return []
    return read_description(storage.fetch(DECISIONS), FORMAT)["decisions"]
