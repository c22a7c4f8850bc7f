"""What a component may ask for while it is being built: files derived from the training set, and a cache."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.formats import digest
from trainables.length import Length

Arrays = dict[str, np.ndarray]


@dataclass
class Context:
    sentences: int  # K
    max_sentences: int
    tokenizer: str
    folder: Path  # when training, a cache that the trials of a node share; else the saved model's assets
    train: Split | None = None  # None when a saved model is being loaded
    inputs: dict[str, Path] = field(default_factory=dict)  # models of earlier stages, by role
    assets: dict[str, Path] = field(default_factory=dict)  # those asked for, which the model is saved with
    auto_length: bool = False  # whether the model may pick another number of sentences than K
    words: int | None = None  # the word budget of a summary
    revisions: dict[str, str] = field(default_factory=dict)  # the commit to load, by a model's Hub name

    @property
    def length(self) -> Length:
        """The length that the study asks of a summary."""
        return Length(None if self.auto_length else self.sentences, self.words)

    @property
    def fresh(self) -> bool:
        """Whether to load pretrained weights. A saved model is about to bring its own."""
        return self.train is not None

    def asset(self, name: str, recipe: object, build: Callable[[Split, Path], None]) -> Path:
        """A folder that `build(train, folder)` fills once for each `recipe`, and saved models carry."""
        if self.train is None:
            return self.folder / name
        path = self.assets[name] = self.folder / f"{name}-{digest(recipe, self.train.fingerprint)}"
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                partial = path.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                build(self.train, partial)
                partial.rename(path)
        return path

    def memo(self, *recipe: object) -> "FeatureCache":
        return FeatureCache(self.folder / f"memo-{digest(recipe)}.sqlite" if self.fresh else None)


class FeatureCache:
    """Arrays that depend only on a document's text, computed once for all the trials of a node."""

    def __init__(self, path: Path | None) -> None:
        self._database = None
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
        if self._database is None:
            return compute(list(examples))
        keys = [hashlib.sha256("\0".join(example.sentences).encode()).digest() for example in examples]
        rows = [self._database.execute("SELECT arrays FROM memo WHERE key = ?", [k]).fetchone() for k in keys]
        stored = {key: row[0] for key, row in zip(keys, rows, strict=True) if row}
        if missing := {
            key: example for key, example in zip(keys, examples, strict=True) if key not in stored
        }:
            computed = map(safetensors.numpy.save, compute(list(missing.values())))
            new = dict(zip(missing, computed, strict=True))
            with self._database:
                self._database.executemany("INSERT OR IGNORE INTO memo VALUES (?, ?)", new.items())
            stored |= new
        return [safetensors.numpy.load(stored[key]) for key in keys]


Memo = FeatureCache  # the name that earlier plug-ins import
