"""Writing a prepared corpus: each document is tokenised and scored once, in chunks of bounded size."""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from trainables.corpus.carving import find_training_documents
from trainables.corpus.chunks import POSITION, Positioned, prepare_chunk, score_chunk
from trainables.corpus.document import Document
from trainables.corpus.draft import Draft
from trainables.corpus.length import advise_sentences
from trainables.corpus.preparation import Preparation, suitable_tokenizer
from trainables.corpus.store import DESCRIPTION, FORMAT, UNSPLIT, Corpus
from trainables.errors import InputError
from trainables.formats import write_description

__all__ = ["POSITION", "Mapper", "Preparation", "write_corpus"]

CHUNK = 256  # documents
_CHUNK_SENTENCES = 20_000  # at which a chunk of long documents is full
_Item = TypeVar("_Item")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a parallel one, in order
_log = logging.getLogger("leadsum")


def write_corpus(
    documents: Iterable[Document], folder: Path, settings: Preparation, mapper: Mapper = map, **notes: object
) -> Corpus:
    """Prepare `documents` into `folder`, which must be empty. `notes` join its description."""
    documents = iter(documents)
    head = list(itertools.islice(documents, 50))
    if settings.tokenizer == "auto":
        first_part = [document for document in head if document.split == head[0].split]
        settings = replace(settings, tokenizer=suitable_tokenizer(first_part))
    draft = Draft(folder)
    chunks = _chunks(_by_part(itertools.chain(head, documents), settings.limit))
    draft.write(mapper(functools.partial(prepare_chunk, settings), chunks), "Prepared")
    if not draft.tallies:
        reason = f"all {len(draft.skipped)} lack a text or a summary" if draft.skipped else "it is empty"
        raise InputError(f"The corpus has no usable document: {reason}.")

    k = settings.sentences
    if k == "auto":
        k = advise_sentences(find_training_documents(draft.tallies, draft.part, settings.seed))
        _log.info("The training documents call for summaries of length K = %d", k)
        draft.write(mapper(functools.partial(score_chunk, k), _chunks(draft.examples())), "Scored")

    resolved = asdict(replace(settings, sentences=k, max_sentences=settings.read))
    parts = {
        name: draft.describe(name, f"{k} {settings.read} {settings.tokenizer}") for name in draft.tallies
    }
    found = {"advised": settings.sentences == "auto", "parts": parts, "skipped": draft.skipped}
    write_description(folder / DESCRIPTION, FORMAT, resolved | notes | found)
    return Corpus(folder)


def _by_part(documents: Iterable[Document], limit: int | None) -> Iterator[tuple[str, int, Positioned]]:
    seen: Counter[str] = Counter()
    for position, document in enumerate(documents):
        part = document.split or UNSPLIT
        seen[part] += 1
        if limit is None or seen[part] <= limit:
            yield part, len(document.sentences), (position, document)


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
