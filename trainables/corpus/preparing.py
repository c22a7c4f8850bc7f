"""Writing a prepared corpus: each document is tokenised and scored once, in chunks of bounded size."""

import functools
import itertools
import logging
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from trainables.corpus.carving import divide, find_training_documents
from trainables.corpus.chunks import POSITION, Positioned, prepare_chunk, score_chunk
from trainables.corpus.document import Document
from trainables.corpus.draft import Draft
from trainables.corpus.length import advise_sentences
from trainables.corpus.preparation import TOKENIZER_DOCUMENTS, Preparation, suitable_tokenizer
from trainables.corpus.spool import Spool
from trainables.corpus.store import DESCRIPTION, FORMAT, UNSPLIT, Corpus
from trainables.errors import InputError
from trainables.formats import write_description

__all__ = ["POSITION", "Mapper", "Preparation", "write_corpus"]

CHUNK = 256  # documents
_HEAD = 50  # documents
_CHUNK_SENTENCES = 20_000  # at which a chunk of long documents is full
_Item = TypeVar("_Item")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a parallel one, in order
_log = logging.getLogger("leadsum")


def write_corpus(
    documents: Iterable[Document], folder: Path, settings: Preparation, mapper: Mapper = map, **notes: object
) -> Corpus:
    """Prepare `documents` into `folder`, which must be empty. `notes` join its description."""
    draft = Draft(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        settings = _write_sample(
            documents, Spool(file, settings.limit, settings.seed), draft, settings, mapper
        )
    if not draft.tallies:
        reason = f"all {len(draft.skipped)} lack a text or a summary" if draft.skipped else "it is empty"
        raise InputError(f"The corpus has no usable document: {reason}.")
    draft.label(settings.group_field)
    if settings.group_field:  # too few groups are refused here, and not by each later study
        divide(draft.tallies, draft.part, settings.seed)

    k = settings.sentences
    if k == "auto":
        k = advise_sentences(find_training_documents(draft.tallies, draft.part, settings.seed))
        _log.info("The training documents call for summaries of length K = %d", k)
        draft.write(mapper(functools.partial(score_chunk, k), _chunks(draft.examples())), "Scored")

    resolved = asdict(replace(settings, sentences=k, max_sentences=settings.read))
    recipe = f"{k} {settings.read} {settings.tokenizer} {settings.group_field or ''}".rstrip()
    parts = {name: draft.describe(name, recipe) for name in draft.tallies}
    found = {"advised": settings.sentences == "auto", "parts": parts, "skipped": draft.skipped}
    write_description(folder / DESCRIPTION, FORMAT, resolved | notes | found)
    return Corpus(folder)


def _write_sample(
    documents: Iterable[Document], spool: Spool, draft: Draft, settings: Preparation, mapper: Mapper
) -> Preparation:
    """Write the documents that `limit` keeps, and return the settings with their tokenizer resolved."""

    def write(positioned: Iterable[Positioned], tokenizer: str) -> None:
        chunks = _chunks((d.split or UNSPLIT, len(d.sentences), (position, d)) for position, d in positioned)
        work = functools.partial(prepare_chunk, replace(settings, tokenizer=tokenizer))
        draft.write(mapper(work, chunks), "Prepared")

    stream, tokenizer, written_with = spool.fill(documents), settings.tokenizer, None
    if settings.limit is not None:
        deque(stream, maxlen=0)
    elif tokenizer == "auto":  # workers begin at once, on a guess that seldom has to be taken back
        head = list(itertools.islice(stream, _HEAD))
        written_with = suitable_tokenizer([document for _, document in head])
        write(itertools.chain(head, stream), written_with)
    else:
        write(enumerate(documents), tokenizer)
        return settings
    if tokenizer == "auto":
        tokenizer = suitable_tokenizer(list(spool.training_sample(TOKENIZER_DOCUMENTS)))
    if tokenizer != written_with:
        draft.clear()
        write(spool, tokenizer)
    return replace(settings, tokenizer=tokenizer)


def _chunks(items: Iterable[tuple[str, int, _Item]]) -> Iterator[tuple[str, list[_Item]]]:
    """Group documents, which come with their part and their number of sentences."""
    waiting: dict[str, list[_Item]] = {}
    sentences: Counter[str] = Counter()
    for part, length, item in items:
        waiting.setdefault(part, []).append(item)
        sentences[part] += length
        if len(waiting[part]) == CHUNK or sentences[part] >= _CHUNK_SENTENCES:
            del sentences[part]
            yield part, waiting.pop(part)
    yield from waiting.items()
