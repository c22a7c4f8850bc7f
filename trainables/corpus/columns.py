"""Memory-mapped columns whose rows differ in length: `NAME.values`, and their ends in `NAME.ends`."""

import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def pack(cls, rows: Sequence[np.ndarray], dtype: str) -> "Rows":
        values = np.concatenate([row.ravel() for row in rows]).astype(dtype, copy=False)
        return cls(values, np.array([row.size for row in rows]))


def append_rows(folder: Path, name: str, rows: Rows) -> None:
    with (folder / f"{name}.values").open("ab") as values, (folder / f"{name}.ends").open("ab") as ends:
        start = values.tell() // rows.values.itemsize
        values.write(rows.values.tobytes())
        ends.write((start + np.cumsum(rows.lengths)).astype("<i8").tobytes())


class Column:
    def __init__(self, folder: Path, name: str, dtype: str) -> None:
        self.values = _mapped(folder / f"{name}.values", dtype)
        self.ends = _mapped(folder / f"{name}.ends", "<i8")

    def __getitem__(self, row: int) -> np.ndarray:
        # A copy is writable, as fresh arrays are, so Numba compiles each kernel once and not twice.
        return self.values[self.ends.item(row - 1) if row else 0 : self.ends.item(row)].copy()

    def lengths(self) -> np.ndarray:
        return np.diff(self.ends, prepend=0)

    def table(self) -> np.ndarray:
        """All rows at once, where they have one length."""
        return self.values.reshape(len(self.ends), -1)


def _mapped(path: Path, dtype: str) -> np.ndarray:
    if path.stat().st_size == 0:
        return np.empty(0, dtype)
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype)
