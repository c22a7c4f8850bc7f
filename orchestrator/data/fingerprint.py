"""Questions about a corpus as the user gave it: what it is, what it holds and what it lacks."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions
from trainables.corpus.readers.paths import corpus_files, find_files, split_rank
from trainables.corpus.sample import SAMPLE_VERSION
from trainables.corpus.store import DESCRIPTION, Corpus, Split
from trainables.corpus.unread import unread_warning
from trainables.errors import InputError
from trainables.formats import digest, file_digest
from trainables.wording import counted

PREPARATION_VERSION = 3  # raise it when the same files would be prepared differently
_DESCRIPTION_START = re.compile(rb'\{\s*"format": \d+,\s*"sentences": \d+,')
_NAMED = 10
_log = logging.getLogger("leadsum")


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
    if skipped:
        named = ", ".join(f"{entry['id']} ({entry['reason']})" for entry in skipped[:_NAMED])
        more = f" and {len(skipped) - _NAMED:,} more" if len(skipped) > _NAMED else ""
        _log.warning("Skipped %s: %s%s.", counted(len(skipped), "document"), named, more)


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
    with suppress(InputError):  # a corpus that cannot be divided can still be audited and scored
        if warning := copies_warning(corpus.division().dropped):
            _log.warning("%s", warning)


def warn_of_unread(corpus: Corpus) -> None:
    if unread := corpus.unread:
        _log.warning("%s", unread_warning(unread, corpus.max_sentences))


def named_split(corpus: Corpus, name: str) -> Split:
    """All that the source calls by this name; where it has none, what a study would hold out as it."""
    if name in corpus.parts:
        return corpus.part(name)
    drawn = corpus.split(name)
    _log.warning("The corpus has no %s split, so %d documents were drawn as one.", name, len(drawn))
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
