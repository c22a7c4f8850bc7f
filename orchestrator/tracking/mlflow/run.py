"""What MLflow should show for a study, a stage, a trial or a model."""

import hashlib
import math
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from orchestrator.storage.redaction import redact

LONGEST_NAME = 230  # MLflow's limit is 250, and a changed parameter's tag adds a prefix
LONGEST_VALUE = 5000
STUDY_TAG = "leadsum.study"  # the study's id, on each of its runs
KEY_TAG = "leadsum.key"
DESCRIPTION_TAG = "mlflow.note.content"
STUDY_KEY = "study"  # of the study's own run

RunStatus = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str  # stable within the study
    name: str
    parent: str | None = None  # the parent's key
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    metrics: Sequence[tuple[str, int, float]] = ()  # (name, step, value): the whole history so far
    status: RunStatus = "RUNNING"
    started: float | None = None  # seconds since the epoch
    ended: float | None = None
    # MLflow refuses to change a parameter. Where they are an outcome, a run that has others is superseded.
    params_are_outcome: bool = False
    children: Sequence[str] | None = None  # the keys that move over from a superseded run; None for all

    def storable(self) -> Self:
        """A copy that shares nothing with the caller, holds no secret and keeps MLflow's limits."""
        return replace(
            self,
            name=redact(self.name)[:LONGEST_NAME],
            params=storable_texts(self.params),
            tags=storable_texts(self.tags),
            metrics=tuple((_name(name), int(step), _number(value)) for name, step, value in self.metrics),
        )

    def digest(self) -> str:
        content = (self.name, self.parent, self.params, self.tags, self.metrics)
        return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ModelFacts:
    """What the Models tab says of a model."""

    system: str
    params: Mapping[str, object] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by the measuring run's key


def storable_texts(values: Mapping[str, object]) -> dict[str, str]:
    """Parameters or tags that hold no secret and keep MLflow's limits."""
    return {_name(name): redact(str(values[name]))[:LONGEST_VALUE] for name in sorted(values)}


def _name(name: str) -> str:
    return re.sub(r"[^/\w.\- :]", "_", name)[:LONGEST_NAME]


def _number(value: float) -> float:
    """Infinities as MLflow's database returns them, so that they are seen to be there already."""
    return math.copysign(sys.float_info.max, value) if math.isinf(value) else float(value)
