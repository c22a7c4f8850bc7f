"""The decorator of every compiled function."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import is_jitted


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, with a cache on disk that follows the kernels which this one calls.

    Numba compiles a callee into its caller, but checks only the caller's file for changes. It names a cache
    file after the function, so each kernel's qualified name gets a digest of all that it is compiled from.
    Import other kernels and numeric constants by name, at the top of the module, for them to count.

    Args:
        function: The function to compile, where the decorator is used without arguments.
        **options: Those of `numba.njit`. `nogil` is on unless it is turned off.
    """
    if function is None:
        return functools.partial(kernel, **options)
    function.__qualname__ += f"_{_digest(function)}"
    return njit(function, **{"cache": True, "nogil": True, **options})


def is_cached(compiled: Any) -> bool:
    """Whether an earlier process has left this kernel on disk, so that it need not be compiled."""
    return any(Path(compiled.stats.cache_path).glob(f"*.{compiled.__qualname__}-*.nbi"))


def _digest(function: Callable[..., Any]) -> str:
    """Of the module's source, its numbers, and the names of its kernels, which hold their own digests."""
    digest = hashlib.sha256(Path(inspect.getfile(function)).read_bytes())
    for value in function.__globals__.values():
        if is_jitted(value):
            digest.update(value.__qualname__.encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
    return digest.hexdigest()[:12]
