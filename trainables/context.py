"""What a model or an encoder may ask for while it is built: files made from the training set, and caches."""

import functools
import hashlib
import shutil
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.formats import digest, file_digest
from trainables.length import Length
from trainables.rouge.objective import MEAN_ROUGE, Objective

Arrays = dict[str, np.ndarray]  # what a cache holds of one document, by name

_one_thread = threading.Lock()  # a step and the prefetching of the next share a connection


@dataclass
class Context:
    """The surroundings of a model and its encoder.

    A component is built twice over: for training, and again when its saved model is loaded. The second time
    there is no corpus, so whatever it derives from the training documents must go through `asset`.

    Attributes:
        sentences: K, the number of sentences in the summaries that a model is trained to pick.
        max_sentences: How many sentences of a document are read.
        tokenizer: The name of the tokenizer that ROUGE uses.
        folder: In training, a cache that the trials of a node share. Otherwise the saved model's assets.
        train: The training documents, or None when a saved model is being loaded.
        inputs: The folders of the trained models that this one is built on, by role.
        assets: The folders that `asset` has handed out, which the model is saved with.
        length: What the study asks of a summary: K sentences or a number left to the model, and any word
            budget.
        revisions: The commit that the study's keys hash, by a model's name on the Hugging Face Hub. Load
            that one: `revision=context.revisions.get(name)`.
        workers: How many workers share each batch in training. Results must not depend on it.
        initial: The folder of the stored model that is being fine-tuned, if one is.
        resumed: The folder of the model that this trial saved before it was interrupted, if it did.
        cache: For a saved model that takes part in another's training, that one's `folder`.
    """

    sentences: int
    max_sentences: int
    tokenizer: str
    folder: Path
    train: Split | None = None
    inputs: dict[str, Path] = field(default_factory=dict)
    assets: dict[str, Path] = field(default_factory=dict)
    length: Length = field(kw_only=True)
    revisions: dict[str, str] = field(default_factory=dict)
    workers: int = 1
    initial: Path | None = None
    resumed: Path | None = None
    cache: Path | None = None

    @property
    def objective(self) -> Objective:
        """What training maximises. `rewards` and the oracles follow it by themselves."""
        return MEAN_ROUGE if self.train is None else self.train.objective

    @property
    def fresh(self) -> bool:
        """Whether to load pretrained weights. A saved or a fine-tuned model is about to bring its own."""
        return self.train is not None and self.initial is None

    def asset(
        self, name: str, recipe: object, build: Callable[[Split, Path], None], inherit: bool = True
    ) -> Path:
        """A folder of files, such as a vocabulary, that is built once on a node and saved with the model.

        Args:
            name: The folder's name in a saved model.
            recipe: JSON values: all that the files depend on, besides the training documents.
            build: Gets the training documents and an empty folder, and fills it.
            inherit: Whether a model that is fine-tuned keeps the stored one's files, which its weights fit.

        Returns:
            The folder, to read from.
        """
        if self.train is None:
            if self.cache:  # whose recipes hash the assets
                self.assets[name] = self.folder / name
            return self.folder / name
        if inherit and self.initial and (self.initial / "assets" / name).is_dir():
            self.assets[name] = self.initial / "assets" / name
            return self.assets[name]
        if self.resumed and (saved := self.resumed / "assets" / name).is_dir():
            # The checkpoint's weights fit these. They are copied, since a better round deletes that model.
            recipe, build = str(saved), functools.partial(_copy, saved)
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

    def asset_digests(self, *names: str) -> list[str]:
        """Hashes of some assets' files, for the recipe of a cache whose arrays are computed from them.

        Args:
            *names: As given to `asset`. Any that training has not asked for is left out.
        """
        folders = [self.assets[name] for name in names if name in self.assets]
        return [file_digest(file) for folder in folders for file in sorted(folder.iterdir())]

    def memo(self, *recipe: object, key: Callable[[Example], bytes] | None = None) -> "FeatureCache":
        """A cache for what depends on a document's text alone, such as its tokens.

        Args:
            *recipe: JSON values: all else that the arrays depend on. Equal recipes share one cache.
            key: What tells two documents apart. By default, their sentences do.
        """
        folder = self.cache if self.train is None else self.folder
        return FeatureCache(folder and folder / f"memo-{digest(recipe)}.sqlite", key or text_key)

    def target_cache(self, *recipe: object) -> "FeatureCache":
        """A cache for what depends on ROUGE against a document's references, such as the oracle's labels.

        Args:
            *recipe: JSON values: all else that the arrays depend on. Equal recipes share one cache.
        """
        if not self.objective.is_default:
            recipe = (*recipe, self.objective.to_array().tolist())
        path = self.folder / f"targets-{digest(recipe)}.sqlite"
        return FeatureCache(None if self.train is None else path, _scoring_key)


def _copy(source: Path, train: Split, folder: Path) -> None:
    shutil.copytree(source, folder, dirs_exist_ok=True)


def narrowed(counts: np.ndarray) -> np.ndarray:
    """Integers from 0 up, in the smallest type that holds them, for a cache."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def text_key(example: Example) -> bytes:
    """Equal for two documents only if their sentences are."""
    return hashlib.sha256("\0".join(example.sentences).encode()).digest()


def _scoring_key(example: Example) -> bytes:
    """Equal for two documents only if all their summaries have the same ROUGE."""
    arrays = [example.words, example.bounds, example.reference, example.lcs]
    arrays += [array for alternative in example.alternatives for array in alternative]
    sizes = repr([array.shape for array in arrays]).encode()
    return hashlib.sha256(b"".join([sizes, *(array.tobytes() for array in arrays)])).digest()


class FeatureCache:
    """Arrays that are computed once for each document, and shared by a node's trials through SQLite.

    `Context.memo` and `Context.target_cache` make one.

    Args:
        path: The database. With None, nothing is kept.
        key: What tells two documents apart.
    """

    def __init__(self, path: Path | None, key: Callable[[Example], bytes]) -> None:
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
        keys = list(map(self._key, examples))
        query = f"SELECT key, arrays FROM memo WHERE key IN ({','.join('?' * len(keys))})"
        with _one_thread:
            stored = dict(self._database.execute(query, keys).fetchall())
        missing = {key: example for key, example in zip(keys, examples, strict=True) if key not in stored}
        if missing:
            computed = map(safetensors.numpy.save, compute(list(missing.values())))
            new = dict(zip(missing, computed, strict=True))
            with _one_thread, self._database:
                self._database.executemany("INSERT OR IGNORE INTO memo VALUES (?, ?)", new.items())
            stored |= new
        return [safetensors.numpy.load(stored[key]) for key in keys]
