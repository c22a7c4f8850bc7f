"""Times and parameters, short enough for a line of progress."""

from collections.abc import Mapping


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def shown(params: Mapping[str, object]) -> str:
    return " ".join(f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in params.items())


def waiting_sentence(what: str, seconds: float, limit: float | None) -> str:
    if limit is None:
        return f"Waiting for {what} ({duration(seconds)} so far, with no limit)."
    return f"Waiting for {what} ({duration(seconds)} of at most {duration(limit)}; see cluster.wait_minutes)."


def time_left(seconds: float, is_waiting: bool) -> str:
    """The end of a line. Nothing is known of the time left during a wait, or before the corpus is read."""
    return "" if is_waiting or seconds < 1 else f", about {duration(seconds)} left"
