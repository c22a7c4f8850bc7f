"""Prepared corpora: made once from the user's files, in a folder that they name or in the cache.

A corpus is stored with a key, a digest of the files' content and of the settings, and is made again only
when that changes. A study's `prepare` stage hashes the same inputs.
"""

import logging
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.process_pool import local_mapper
from orchestrator.storage import Storage, localize, open_storage
from trainables.corpus.document import SPLITS
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.readers import ReadOptions, read_corpus
from trainables.corpus.readers.sources import corpus_files, find_files, split_rank
from trainables.corpus.sample import SAMPLE_VERSION
from trainables.corpus.split import Split, unread_warning
from trainables.corpus.store import DESCRIPTION, FORMAT, UNSPLIT, Corpus
from trainables.errors import InputError, RunError, counted
from trainables.formats import cache_folder, digest, file_digest

PREPARATION_VERSION = 3  # raise it when the same files would be prepared differently
_DESCRIPTION_START = re.compile(rb'\{\s*"format": \d+,\s*"sentences": \d+,')
_DRAFT = ".corpus.partial"
_REPLACING = ".leadsum-corpus"  # marks the folder as ours while it has no description
_NAMED = 10  # skipped documents, in a warning

log = logging.getLogger("leadsum")


def prepare_into(
    path: str | Path, out: str | Path, settings: Preparation, reading: ReadOptions, processes: int | None
) -> Corpus:
    """A corpus, prepared in a folder unless it is there already.

    Args:
        path: The user's files, on this machine or on S3.
        out: The folder, or an s3:// prefix.
        settings: How the documents are scored.
        reading: How the files are read.
        processes: How many share the work. None is one for each core.
    """
    source, storage = _located(path), open_storage(out)
    if is_prepared(Path(source)):
        raise InputError(f"{path} is a prepared corpus already. Name the files that it was made from.")
    if storage.path("").is_relative_to(Path(source).resolve()):
        raise InputError(f"The output folder {out} must lie outside the data, {path}.")
    return _prepared(source, storage, _key(source, settings, reading), settings, reading, processes)


def open_corpus(path: str | Path, *, processes: int | None = None, **options: Any) -> Corpus:
    """A prepared folder as it is, or else `path` prepared into the cache.

    Args:
        path: The user's files or a prepared folder, on this machine or on S3.
        processes: How many share the work. None is one for each core.
        options: Those of `leadsum.prepare`. One that is None keeps its default, or the folder's value.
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


def preparation_inputs(source: str | None, settings: Preparation, reading: ReadOptions) -> tuple[object, ...]:
    """All that a prepared corpus follows from, beside `PREPARATION_VERSION`. Stored stage keys hash this.

    Args:
        source: The user's files or a prepared folder, on this machine. None is the embedded sample.
        settings: How the documents are scored.
        reading: How the files are read.
    """
    scoring = {
        "sentences": settings.sentences,
        "max_sentences": settings.max_sentences,
        "tokenizer": settings.tokenizer,
        "seed": settings.seed,
        "limit": settings.limit,
    }
    if settings.group_field:  # only then, so that stored keys without it still match
        scoring["group_field"] = settings.group_field
    if source is None:
        return scoring, SAMPLE_VERSION
    if is_prepared(Path(source)):
        return scoring, source_fingerprint(source), Corpus(Path(source)).description["seed"]
    names = [file.name for file in corpus_files(source)]  # a story's name is its id
    return scoring, source_fingerprint(source), names, _reading_key(reading)


def source_fingerprint(local_path: str | Path) -> str:
    """A digest of the files' content and of the split that each stands for, wherever they lie."""
    if is_prepared(Path(local_path)):
        return digest({name: part["fingerprint"] for name, part in Corpus(Path(local_path)).parts.items()})
    files = sorted(find_files(local_path).items(), key=lambda item: split_rank(item[1]))
    return digest([(_content(file), split) for file, split in files])


def is_prepared(folder: Path) -> bool:
    """Told by how the description starts, since a user's own data may be called corpus.json too."""
    with suppress(OSError), (folder / DESCRIPTION).open("rb") as file:
        return _DESCRIPTION_START.match(file.read(200)) is not None
    return False


def warn_of_skipped(skipped: Sequence[Mapping[str, object]]) -> None:
    """Name the first few documents that could not be used, each with its reason."""
    if skipped:
        named = ", ".join(f"{entry['id']} ({entry['reason']})" for entry in skipped[:_NAMED])
        more = f" and {len(skipped) - _NAMED:,} more" if len(skipped) > _NAMED else ""
        log.warning("Skipped %s: %s%s.", counted(len(skipped), "document"), named, more)


def copies_warning(dropped: Mapping[str, int]) -> str | None:
    """What to say of the copies that were dropped from each split, if there are any."""
    of = {"train": "validation or test", "validation": "test"}
    said = [
        f"{counted(count, f'{split} document')} with a copy or a near copy in {of[split]}"
        for split, count in dropped.items()
        if count
    ]
    return f"Dropped {', and '.join(said)}." if said else None


def warn_of_copies(corpus: Corpus) -> None:
    """Say how many documents were dropped because another split has a copy."""
    with suppress(InputError):  # a corpus that cannot be divided can still be audited and scored
        if warning := copies_warning(corpus.division().dropped):
            log.warning("%s", warning)


def warn_of_unread(corpus: Corpus) -> None:
    """Say how much text lies beyond `max_sentences`."""
    if unread := corpus.unread:
        log.warning("%s", unread_warning(unread, corpus.max_sentences))


def named_split(corpus: Corpus, name: str) -> Split:
    """The source's own split of this name or, if it has none, the one that a study would draw."""
    if name in corpus.parts:
        return corpus.part(name)
    drawn = corpus.split(name)
    log.warning("The corpus has no %s split, so %d documents were drawn as one.", name, len(drawn))
    return drawn


def _reading_key(reading: ReadOptions) -> dict[str, str | None]:
    """The optional ones count only when they are set, so that stored keys without them still match."""
    key = {
        "text_field": reading.text_field,
        "summary_field": reading.summary_field,
        "id_field": reading.id_field,
        "language": reading.language,
    }
    optional = {"encoding": reading.encoding, "references_field": reading.references_field}
    return key | {name: value for name, value in optional.items() if value is not None}


def _content(file: Path) -> str:
    if file.exists() and not file.is_file():
        raise InputError(f"A corpus is read more than once, but {file} is a pipe. Save it to a file.")
    try:
        return file_digest(file)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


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
            log.info("Preparing %s", source)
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
