"""A stage's trials, as files that are written once: one when a trial starts, and one when it ends."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from orchestrator.storage import Storage
from trainables.formats import check_format
from trainables.settings import Params

FORMAT = 1
State = Literal["running", "complete", "pruned", "failed"]


@dataclass(kw_only=True)
class Trial:
    """One set of parameters, and how its training went."""

    number: int
    sampled: Params  # what the sampler chose
    params: Params  # every parameter that the study sets for it
    seed: int
    started: float
    ended: float | None = None
    state: State = "running"
    history: list[dict[str, float]] = field(default_factory=list)  # the metrics of each round
    error: str | None = None
    trace: str | None = None
    noise: float = 0  # with `patience`, the standard error of its gain over the best trial before it

    @property
    def score(self) -> float:
        """The best so far, since that round's model is the one that is kept."""
        return max(metrics["score"] for metrics in self.history)

    @property
    def best_round(self) -> int:
        return 1 + [metrics["score"] for metrics in self.history].index(self.score)

    @property
    def has_model(self) -> bool:
        return self.state in ("complete", "pruned")

    @property
    def is_shortened(self) -> bool:
        """Whether a time limit made it take fewer steps than its settings ask for."""
        return bool(self.history) and "planned_steps" in self.history[-1]

    @property
    def share_done(self) -> float:
        if self.state != "running":
            return 1
        return self.history[-1]["step"] / self.history[-1]["steps"] if self.history else 0


class Ledger:
    """The record of a stage's trials, from which a search is resumed or extended."""

    def __init__(self, storage: Storage, stage_folder: str) -> None:
        self._storage, self._folder = storage, f"{stage_folder}/ledger"

    def read(self) -> list[Trial]:
        """The trials in order. One that never ended has no history here, since its checkpoint holds that."""
        latest = {}
        for name in self._storage.list(self._folder):
            number, _, event = name.rsplit("/", 1)[1].partition("-")
            if "ended" in event or int(number) not in latest:
                latest[int(number)] = name
        names = [latest[number] for number in sorted(latest)]
        return [Trial(**check_format(self._storage.read_json(name), FORMAT, name)["trial"]) for name in names]

    def append(self, trial: Trial) -> None:
        event = "started" if trial.state == "running" else "ended"
        entry = {"format": FORMAT, "trial": asdict(trial)}
        self._storage.write_json(f"{self._folder}/{trial.number:04}-{event}.json", entry)

    def reopen(self, trial: Trial) -> None:
        """Forget that a trial has ended."""
        self._storage.delete(f"{self._folder}/{trial.number:04}-ended.json")
