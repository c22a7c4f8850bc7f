"""Which documents make each split, where the source lacks a validation or a test split."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from trainables.corpus.document import SPLITS
from trainables.corpus.split import Split
from trainables.errors import InputError, unknown

HELD_OUT_SHARE = 0.1


def find_split(name: str, parts: Collection[str], open_part: Callable[[str], Split], seed: int) -> Split:
    """The part of this name; where there is none, a seeded tenth of the training documents."""
    if name not in SPLITS:
        raise unknown("split", name, SPLITS)
    pool, missing = _pool(parts)
    if name != "train" and name not in missing:
        return open_part(name)
    _check_pool(pool, parts)
    return _carve(open_part(pool), missing, name, seed) if missing else open_part(pool)


def split_sizes(parts: Mapping[str, int]) -> dict[str, int]:
    """The documents of train, validation and test, given those of each part."""
    pool, missing = _pool(parts)
    _check_pool(pool, parts)
    size = _held_out(parts[pool], missing)
    held_out = {name: size if name in missing else parts[name] for name in SPLITS[1:]}
    return {"train": parts[pool] - size * len(missing), **held_out}


def find_training_documents(parts: Collection[str], open_part: Callable[[str], Split], seed: int) -> Split:
    """The train split; or all its pool, if that is too small for anything to be held out of it."""
    pool, missing = _pool(parts)
    if pool in parts and len(whole := open_part(pool)) <= len(missing):
        return whole
    return find_split("train", parts, open_part, seed)


def _pool(parts: Collection[str]) -> tuple[str, list[str]]:
    """The part that holds the training documents, and the splits that must be taken out of it."""
    pool = next(iter(parts)) if len(parts) == 1 else "train"
    return pool, [split for split in SPLITS[1:] if split == pool or split not in parts]


def _check_pool(pool: str, parts: Collection[str]) -> None:
    if pool not in parts:
        raise InputError(f"The corpus has no train split, only {' and '.join(parts)}.")


def _held_out(documents: int, missing: list[str]) -> int:
    """The size of each missing split."""
    if documents <= len(missing):
        raise InputError(f"{documents} usable documents are too few to make {' and '.join(missing)} from.")
    return max(1, round(HELD_OUT_SHARE * documents))


def _carve(pool: Split, missing: list[str], name: str, seed: int) -> Split:
    size = _held_out(len(pool), missing)
    order = np.random.default_rng(seed).permutation(len(pool))
    pieces = np.split(order, size * np.arange(1, len(missing) + 1))
    return pool.take(np.sort(dict(zip([*missing, "train"], pieces, strict=True))[name]))
