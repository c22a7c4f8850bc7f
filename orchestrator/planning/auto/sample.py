"""How much of a corpus there is time to prepare, which has to be decided before it has been read."""

from orchestrator.planning.auto.decisions import Decision
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import least_seconds
from orchestrator.tracking.wording import duration

LIMITS = (256_000, 64_000, 16_000, 4_000, 1_000)  # far apart, so that a little more time keeps the sample
_SHARE = 0.4  # of the time, for all that grows with the corpus but training


def choose_sample(plan: StudyPlan, sizes: Sizes, slots: int, in_process: bool, seconds: float) -> Decision:
    """All the documents, or else the largest sample that leaves most of the time to training."""
    if plan.study.data.limit:
        return Decision(
            "Documents", f"a seeded sample of {plan.study.data.limit:,} of each split", "You set data.limit."
        )

    def least(limit: int | None) -> float:
        return least_seconds(plan, sizes.limited(limit), slots, in_process)

    options = [None, *(limit for limit in LIMITS if limit < sizes.train)]
    allowed = min(least(options[-1]) + _SHARE * seconds, seconds)
    limit = next((limit for limit in options if least(limit) <= allowed), options[-1])
    if limit is None:
        return Decision("Documents", "all", "There is time to prepare and to score them.")
    return Decision(
        "Documents",
        f"only a seeded sample of {limit:,} of each split",
        f"Preparing and scoring all of them would take about {duration(least(None))}.",
        {"data.limit": limit},
    )
