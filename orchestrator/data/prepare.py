"""From the user's files to a prepared corpus, in a folder that they name or in the cache."""

import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.data.fingerprint import (
    PREPARATION_VERSION,
    is_prepared,
    preparation_inputs,
    warn_of_skipped,
)
from orchestrator.data.processes import local_mapper
from orchestrator.storage import Storage, localize, open_storage
from trainables.corpus.document import SPLITS
from trainables.corpus.preparing import Preparation, write_corpus
from trainables.corpus.readers import ReadOptions, read_corpus
from trainables.corpus.store import DESCRIPTION, FORMAT, UNSPLIT, Corpus
from trainables.errors import InputError, RunError
from trainables.formats import digest
from trainables.user_cache import cache_folder

_DRAFT = ".corpus.partial"
_REPLACING = ".leadsum-corpus"  # marks the folder as ours while it has no description
_log = logging.getLogger("leadsum")


def prepare_into(
    path: str | Path, out: str | Path, settings: Preparation, reading: ReadOptions, processes: int | None
) -> Corpus:
    """The corpus at `path`, prepared in the folder `out` unless it is there already."""
    source, storage = _located(path), open_storage(out)
    if is_prepared(Path(source)):
        raise InputError(f"{path} is a prepared corpus already. Name the files that it was made from.")
    if storage.path("").is_relative_to(Path(source).resolve()):
        raise InputError(f"The output folder {out} must lie outside the data, {path}.")
    return _prepared(source, storage, _key(source, settings, reading), settings, reading, processes)


def open_corpus(path: str | Path, *, processes: int | None = None, **options: Any) -> Corpus:
    """A prepared folder as it is, or else `path` prepared into the cache.

    The options are those of `prepare`; one that is None is not asked for.
    """
    asked = {name: value for name, value in options.items() if value is not None}
    reading = ReadOptions(**{name: asked[name] for name in asdict(ReadOptions()) if name in asked})
    settings = Preparation(**{name: asked[name] for name in asdict(Preparation()) if name in asked})
    source = _located(path)
    if is_prepared(Path(source)):
        corpus = Corpus(Path(source))
        _check_agreement(corpus, asked, settings, path)
        warn_of_skipped(corpus.description["skipped"])
        return corpus
    key = _key(source, settings, reading)
    cache = cache_folder() / "corpora"
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache}: {error.strerror}. Set XDG_CACHE_HOME."
        ) from error
    with FileLock(cache / f"{key}.lock"):
        return _prepared(source, open_storage(cache / key), key, settings, reading, processes)


def _located(path: str | Path) -> str:
    if not str(path):
        raise InputError("The path '' matches no file.")
    return localize(str(path))


def _key(source: str, settings: Preparation, reading: ReadOptions) -> str:
    return digest(FORMAT, PREPARATION_VERSION, preparation_inputs(source, settings, reading))


def _prepared(
    source: str,
    storage: Storage,
    key: str,
    settings: Preparation,
    reading: ReadOptions,
    processes: int | None,
) -> Corpus:
    corpus = _reusable(storage, key)
    if corpus is None:
        with storage.lock(), local_mapper(processes) as mapper:
            _log.info("Preparing %s", source)
            draft = storage.path(_DRAFT)
            shutil.rmtree(draft, ignore_errors=True)
            try:
                write_corpus(
                    read_corpus(source, reading), draft, settings, mapper, key=key, **asdict(reading)
                )
                _install(draft, storage)
            except OSError as error:
                raise RunError(f"Cannot write the corpus to {draft.parent}: {error.strerror}.") from error
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        corpus = Corpus(storage.path(""))
    warn_of_skipped(corpus.description["skipped"])
    return corpus


def _reusable(storage: Storage, key: str) -> Corpus | None:
    """The corpus in `storage`, if it is whole and was made with this key. Refuses anyone else's folder."""
    files = storage.list()
    if DESCRIPTION in files and is_prepared(storage.fetch(DESCRIPTION).parent):
        with suppress(InputError):  # a damaged one is made again
            corpus = Corpus(storage.path(""))
            if corpus.description.get("key") == key:
                for part in corpus.parts:
                    storage.fetch(part)
                    corpus.part(part)
                return corpus
    elif files and _REPLACING not in files:
        raise InputError(
            f"{storage.location} holds other files, such as {next(iter(files))}. Name a new or empty folder."
        )
    return None


def _install(draft: Path, storage: Storage) -> None:
    """An earlier corpus stays whole until the new one is, and the description arrives last."""
    storage.write(_REPLACING, b"")
    storage.delete(DESCRIPTION)
    for part in (*SPLITS, UNSPLIT):
        storage.delete(part)
        if (draft / part).is_dir():
            (draft / part).rename(storage.path(part))
            storage.publish(part)
    storage.write(DESCRIPTION, (draft / DESCRIPTION).read_bytes())
    storage.delete(_REPLACING)


def _check_agreement(
    corpus: Corpus, asked: Mapping[str, object], settings: Preparation, path: str | Path
) -> None:
    met = asdict(settings).keys() - settings.differences(corpus)
    if corpus.parts.keys() >= set(SPLITS):
        met.add("seed")  # nothing is drawn with it
    for name, value in asked.items():
        stored = corpus.description.get(name)
        if name not in met and value != stored:
            raise InputError(
                f"{path} was prepared with {name}={stored}, not {value}. "
                "Prepare it again, or name the files that it was made from."
            )
