"""The systems that can be used, from the best on validation down."""

from orchestrator.analysis.costs import cost_of
from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.artifacts.results import Intervals, LeaderboardEntry, Lengths, Score
from orchestrator.stages.baselines import ORACLES


def leaderboard(
    outputs: StudyOutputs, intervals: dict[str, Intervals], lengths: dict[str, Lengths]
) -> list[LeaderboardEntry]:
    """Of equal systems, the simpler comes first. `intervals` and `lengths` are by split."""

    def score(name: str, split: str) -> Score:
        low, high = intervals[split].get(name) or (None, None)
        return Score(score=float(outputs.scores(name, split).mean.mean()), low=low, high=high)

    def entry(name: str) -> LeaderboardEntry:
        cost, length = cost_of(outputs, name), lengths[outputs.splits[-1]]["systems"][name]
        documents = len(outputs.split("validation"))
        return LeaderboardEntry(
            system=name,
            validation=score(name, "validation"),
            test=score(name, "test") if "test" in outputs.splits else None,
            sentences=length["sentences"],
            words=length["words"],
            train_seconds=cost.train_seconds,
            documents_per_second=documents / cost.predict_seconds if cost.predict_seconds else None,
        )

    entries = [entry(name) for name in outputs.systems if name not in ORACLES]
    return sorted(entries, key=lambda found: -found["validation"]["score"])
