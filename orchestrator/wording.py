"""Times and parameters as text, worded alike in the terminal, in decisions and in the report."""

from collections.abc import Mapping


def duration(seconds: float) -> str:
    """Such as "45 s", "12 min" or "3.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def shown(params: Mapping[str, object]) -> str:
    """Such as "lr=0.00312 encoder=light"."""
    return " ".join(f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in params.items())
