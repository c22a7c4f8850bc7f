"""Warnings about text, which are given once however many documents they apply to."""

import functools
import logging


@functools.cache
def warn_once(message: str) -> None:
    """Log a warning, unless it has been given since `forget_warnings`."""
    logging.getLogger("leadsum").warning(message)


def forget_warnings() -> None:
    """Start afresh, as for another corpus."""
    warn_once.cache_clear()
