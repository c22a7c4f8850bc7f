"""Arrays that are computed once for each document, and shared by all the trials of a node."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from trainables.corpus.example import Example

Arrays = dict[str, np.ndarray]

_one_thread = threading.Lock()  # a step and the prefetching of the next share a connection


def text_key(example: Example) -> bytes:
    return hashlib.sha256("\0".join(example.sentences).encode()).digest()


def scoring_key(example: Example) -> bytes:
    """Equal for two documents only if all their summaries have the same ROUGE."""
    arrays = [example.words, example.bounds, example.reference, example.lcs]
    arrays += [array for alternative in example.alternatives for array in alternative]
    sizes = repr([array.shape for array in arrays]).encode()
    return hashlib.sha256(b"".join([sizes, *(array.tobytes() for array in arrays)])).digest()


class FeatureCache:
    """A table of arrays by document, in SQLite. `Context.memo` and `Context.target_cache` make one.

    Args:
        path: The database. With None, nothing is kept.
        key: What tells two documents apart: by default, their sentences.
    """

    def __init__(self, path: Path | None, key: Callable[[Example], bytes] = text_key) -> None:
        self._database, self._key = None, key
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                self._database = sqlite3.connect(path, timeout=600, check_same_thread=False)
                self._database.executescript(
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                    "CREATE TABLE IF NOT EXISTS memo (key BLOB PRIMARY KEY, arrays BLOB)"
                )

    def get(
        self, examples: Sequence[Example], compute: Callable[[list[Example]], list[Arrays]]
    ) -> list[Arrays]:
        """Each document's arrays, by name.

        Args:
            examples: A batch of documents.
            compute: Gets those that are not in the cache, and returns the arrays of each.
        """
        if self._database is None:
            return compute(list(examples))
        keys, query = list(map(self._key, examples)), "SELECT arrays FROM memo WHERE key = ?"
        with _one_thread:
            rows = [self._database.execute(query, [key]).fetchone() for key in keys]
        stored = {key: row[0] for key, row in zip(keys, rows, strict=True) if row}
        missing = {key: example for key, example in zip(keys, examples, strict=True) if key not in stored}
        if missing:
            computed = map(safetensors.numpy.save, compute(list(missing.values())))
            new = dict(zip(missing, computed, strict=True))
            with _one_thread, self._database:
                self._database.executemany("INSERT OR IGNORE INTO memo VALUES (?, ?)", new.items())
            stored |= new
        return [safetensors.numpy.load(stored[key]) for key in keys]
