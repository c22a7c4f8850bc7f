"""What MLflow should show for a study, a stage or a trial."""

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


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str  # stable within the study
    name: str
    parent: str | None = None  # the parent's key
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    metrics: Sequence[tuple[str, int, float]] = ()  # (name, step, value): the whole history so far
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"] = "RUNNING"
    started: float | None = None  # seconds since the epoch
    ended: float | None = None

    def storable(self) -> Self:
        """A copy that shares nothing with the caller, holds no secret and keeps MLflow's limits."""
        return replace(
            self,
            name=redact(self.name)[:LONGEST_NAME],
            params=_texts(self.params),
            tags=_texts(self.tags),
            metrics=tuple((_name(name), int(step), _number(value)) for name, step, value in self.metrics),
        )

    def digest(self) -> str:
        content = (self.name, self.parent, self.params, self.tags, self.metrics)
        return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {_name(name): redact(str(values[name]))[:LONGEST_VALUE] for name in sorted(values)}


def _name(name: str) -> str:
    return re.sub(r"[^/\w.\- :]", "_", name)[:LONGEST_NAME]


def _number(value: float) -> float:
    """Infinities as MLflow's database returns them, so that they are seen to be there already."""
    return math.copysign(sys.float_info.max, value) if math.isinf(value) else float(value)
