"""How many trials of a search may run at once, if its sampler is to learn from them."""

from orchestrator.search.ledger import Trial
from search_spaces.schema import Search
from search_spaces.spaces import Space

_STARTUP_TRIALS = 4
_BLIND_SHARE = 4  # one trial in this many may start before any result is known


def startup_trials(settings: Search) -> int:
    """The results that a sampler needs before it stops drawing at random; 0 for one that never learns."""
    if settings.sampler in ("random", "qmc"):
        return 0
    given = settings.sampler_options.get("n_startup_trials")
    return given if isinstance(given, int) else _STARTUP_TRIALS


def proposable(space: Space, settings: Search, count: int, trials: list[Trial]) -> int:
    """How many new trials can start now, in a search of `count` that has begun `trials`.

    A first wave starts blind. The others wait until the sampler has its first results, and from then on
    no more trials run at once than the first wave had, or than have ended.
    """
    left, needed = max(0, count - len(trials)), startup_trials(settings)
    if not needed or all(given.grid for given in space.searched.values()):
        return left
    wave = max(needed, len(space.cells), count // _BLIND_SHARE)
    scored = sum(trial.has_model for trial in trials)
    running = sum(trial.state == "running" for trial in trials)
    # A failed trial teaches nothing, so another takes its place in the first wave.
    allowed = wave - scored if scored < needed else max(wave, scored)
    return min(left, max(0, allowed - running))
