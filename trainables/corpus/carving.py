"""Which documents make each split, so that no copy crosses from one split into another.

A split that the source lacks is drawn from its training documents, a whole group at a time. A document that
is a copy of one in a later split is dropped, so the test split is never changed. Corpora of format 1 and 2
know neither groups nor copies, and give the splits that they always gave.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from trainables.corpus.document import SPLITS
from trainables.corpus.split import Split
from trainables.errors import InputError, counted, unknown

HELD_OUT_SHARE = 0.1


class Division(NamedTuple):
    """A corpus's three splits, and how they came about."""

    splits: dict[str, Split]
    drawn: list[str]  # the splits that were taken out of the training documents
    dropped: dict[str, int]  # the copies that were left out of train and of validation


def find_split(name: str, parts: Collection[str], open_part: Callable[[str], Split], seed: int) -> Split:
    """One split of `divide`. A held-out part of the source is found even if there is nothing to train on."""
    if name not in SPLITS:
        raise unknown("split", name, SPLITS)
    pool, missing = _pool(parts)
    if name != "train" and name not in missing and (name == "test" or pool not in parts):
        return open_part(name)
    return divide(parts, open_part, seed).splits[name]


def divide(parts: Collection[str], open_part: Callable[[str], Split], seed: int) -> Division:
    """Train, validation and test. One that the source lacks is a seeded tenth of its training documents."""
    pool, missing = _pool(parts)
    _check_pool(pool, parts)
    splits = {name: open_part(name) for name in SPLITS[1:] if name not in missing}
    splits["train"], dropped = open_part(pool), dict.fromkeys(SPLITS[:2], 0)
    _drop_copies(splits, dropped)
    if "validation" in splits and not len(splits["validation"]):  # the same file was given twice
        missing = ["validation"]
    if missing and len(splits["train"]):
        splits |= _carve(splits["train"], missing, seed)
        _drop_copies(splits, dropped)  # there are some only where groups could not be kept with their copies
    for name in dropped:
        if not len(splits[name]):
            raise InputError(
                f"No {name} document is left: each is a copy or a near copy of a held-out one. "
                "Give the corpus as one file with no splits, and they will be drawn."
            )
    return Division({name: splits[name] for name in SPLITS}, missing, dropped)


def split_sizes(parts: Mapping[str, int]) -> dict[str, int]:
    """The size of each split, from the size of each part. Groups and copies can change them a little."""
    pool, missing = _pool(parts)
    _check_pool(pool, parts)
    size = _held_out(parts[pool], missing)
    held_out = {name: size if name in missing else parts[name] for name in SPLITS[1:]}
    return {"train": parts[pool] - size * len(missing), **held_out}


def find_training_documents(parts: Collection[str], open_part: Callable[[str], Split], seed: int) -> Split:
    """The train split; or all the training documents, if they are too few for any to be held out."""
    pool, missing = _pool(parts)
    if pool in parts and len(np.unique((whole := open_part(pool)).groups)) <= len(missing):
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


def _drop_copies(splits: dict[str, Split], dropped: dict[str, int]) -> None:
    """Validation yields to test, since models are chosen on it and a refit trains on it."""
    held_out = np.empty(0, np.int64)
    for name in reversed(SPLITS):
        if name not in splits or (copies := splits[name].copies) is None:
            continue
        if (leaks := np.isin(copies, held_out)).any():
            splits[name] = splits[name].take(~leaks)
            dropped[name] += int(leaks.sum())
        held_out = np.concatenate([held_out, copies])


def _carve(pool: Split, missing: list[str], seed: int) -> dict[str, Split]:
    """In a seeded order, each split takes the groups that bring it nearer to its size. The largest trains."""
    wanted = _held_out(len(pool), missing)
    _, first, group_of, sizes = np.unique(
        pool.groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) <= len(missing):
        raise InputError(
            f"The {len(pool):,} documents form {counted(len(sizes), 'group')}, too few to make "
            f"{' and '.join(missing)} from. Copies of a document stay in one split, as do documents that "
            f"share a value of --group-field, so at least {len(missing) + 1} groups are needed."
        )
    order = np.argsort(np.argsort(np.random.default_rng(seed).permutation(len(pool)))[first])
    free = np.delete(order, np.flatnonzero(sizes[order] == sizes.max())[-1])
    owner = np.full(len(sizes), len(missing))
    for number in range(len(missing)):
        spare = len(free) - (len(missing) - number - 1)  # each later split needs a group too
        owner[free[_fill(sizes[free].tolist(), wanted, spare)]] = number
        free = free[owner[free] != number]
    return {name: pool.take(owner[group_of] == number) for number, name in enumerate([*missing, "train"])}


def _fill(sizes: list[int], wanted: int, most: int) -> list[int]:
    """The places of at most `most` groups that hold about `wanted` documents together."""
    taken: list[int] = []
    total = 0
    for place, size in enumerate(sizes):
        if total >= wanted or len(taken) == most:
            break
        if total + size / 2 < wanted:
            taken.append(place)
            total += size
    left = sorted(set(range(len(sizes))).difference(taken)) if 2 * total < wanted else []
    if left and len(taken) < most:  # too large a split is better than one of a few strays
        taken.append(min(left, key=sizes.__getitem__))
    return taken
