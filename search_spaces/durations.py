"""A time limit, as people type it: `90s`, `15m`, `2h` or `1h30m`."""

import math
import re

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")


def parse_duration(text: object) -> float:
    """In seconds. A bare number is refused, since it could mean seconds or minutes."""
    typed = str(text).strip().lower()
    parts = _PART.findall(typed)
    is_readable = not _PART.sub("", typed) and all(unit in _SECONDS for _, unit in parts)
    if is_readable and (seconds := sum(float(number) * _SECONDS[unit] for number, unit in parts)):
        return seconds
    raise ValueError(f"a time is a positive number with its unit, such as 90s, 15m or 2h, but got {text!r}")


def format_duration(seconds: float) -> str:
    """The shortest round time that is at least this long, in a form that `parse_duration` reads."""
    if seconds <= 180:
        return f"{10 * math.ceil(seconds / 10)}s"
    return f"{math.ceil(seconds / 60)}m"
