"""Writing a prepared corpus: each document is tokenised and scored once, in chunks of bounded size."""

import functools
import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from trainables.corpus.analysis import analyse
from trainables.corpus.columns import Rows, append_rows
from trainables.corpus.document import Document
from trainables.corpus.store import ARRAYS, COLUMNS, DESCRIPTION, FORMAT, UNSPLIT, Corpus
from trainables.errors import InputError, unknown
from trainables.formats import write_description
from trainables.rouge.oracle import oracle
from trainables.rouge.scorer import match_counts
from trainables.rouge.scores import padded
from trainables.rouge.subsets import is_exhaustive
from trainables.rouge.tokenizers import TOKENIZERS, choose_tokenizer

CHUNK = 256
POSITION = "position"  # a column that only `audit` reads: each document's place in the input, over all parts
_MOST_SENTENCES = 32_767  # picks are stored in 16 bits
_Numbered = list[tuple[int, Document]]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a parallel one, in order


@dataclass(frozen=True, kw_only=True)
class Preparation:
    sentences: int = 3
    max_sentences: int = 100
    tokenizer: str = "auto"
    seed: int = 0  # of the splits, where the source has none
    limit: int | None = None  # keep the first documents of each part only

    def __post_init__(self) -> None:
        if self.tokenizer not in ("auto", *TOKENIZERS):
            raise unknown("tokenizer", self.tokenizer, ("auto", *TOKENIZERS))
        if not 1 <= self.sentences <= self.max_sentences <= _MOST_SENTENCES:
            raise InputError(
                f"It must hold that 1 ≤ sentences ≤ max_sentences ≤ {_MOST_SENTENCES}, "
                f"but they are {self.sentences} and {self.max_sentences}."
            )
        for name, value, least in (("seed", self.seed, 0), ("limit", self.limit, 1)):
            if value is not None and value < least:
                raise InputError(f"The {name} must be at least {least}, not {value}.")


class _Chunk(NamedTuple):
    part: str
    columns: dict[str, Rows]
    tally: Counter[str]
    skipped: list[dict[str, str]]


def write_corpus(
    documents: Iterable[Document], folder: Path, settings: Preparation, mapper: Mapper = map, **notes: Any
) -> Corpus:
    """Prepare `documents` into `folder`, which must be empty. `notes` join its description."""
    documents = iter(documents)
    head = list(itertools.islice(documents, 50))
    if settings.tokenizer == "auto":
        text = (s for d in head if d.split == head[0].split for s in d.sentences[:20])
        settings = replace(settings, tokenizer=choose_tokenizer(text))
    tallies: dict[str, Counter[str]] = {}
    hashes: dict[str, Any] = {}
    skipped: list[dict[str, str]] = []
    chunks = _chunks(itertools.chain(head, documents), settings.limit)
    for chunk in mapper(functools.partial(_prepare_chunk, settings), chunks):
        skipped += chunk.skipped
        if chunk.columns:
            (folder / chunk.part).mkdir(parents=True, exist_ok=True)
            tallies.setdefault(chunk.part, Counter()).update(chunk.tally)
            recipe = f"{settings.sentences} {settings.max_sentences} {settings.tokenizer}".encode()
            hashes.setdefault(chunk.part, hashlib.sha256(recipe)).update(chunk.columns["text"].values.data)
            for name, rows in chunk.columns.items():
                append_rows(folder / chunk.part, name, rows)
    if not tallies:
        reason = f"all {len(skipped)} lack a text or a summary" if skipped else "it is empty"
        raise InputError(f"The corpus has no usable document: {reason}.")
    parts = {part: {**tally, "fingerprint": hashes[part].hexdigest()[:16]} for part, tally in tallies.items()}
    description = {**asdict(settings), **notes, "parts": parts, "skipped": skipped}
    write_description(folder / DESCRIPTION, FORMAT, description)
    return Corpus(folder)


def _chunks(documents: Iterable[Document], limit: int | None) -> Iterator[tuple[str, _Numbered]]:
    waiting: dict[str, _Numbered] = {}
    seen: Counter[str] = Counter()
    for position, document in enumerate(documents):
        part = document.split or UNSPLIT
        seen[part] += 1
        if limit is None or seen[part] <= limit:
            waiting.setdefault(part, []).append((position, document))
            if len(waiting[part]) == CHUNK:
                yield part, waiting.pop(part)
    yield from waiting.items()


def _prepare_chunk(settings: Preparation, chunk: tuple[str, _Numbered]) -> _Chunk:
    part, documents = chunk
    rows, skipped, k = [], [], settings.sentences
    tally: Counter[str] = Counter()
    for position, document in documents:
        example = analyse(document, settings.tokenizer, settings.max_sentences)
        if not (len(example.words) and len(example.reference)):
            reason = "no summary" if len(example.words) else "no text"
            skipped.append({"id": document.id, "part": part, "reason": reason})
            continue
        n, best = len(example), oracle(example, k)
        lead_counts, oracle_counts = match_counts(example, np.array([np.arange(len(best)), best]))
        text = orjson.dumps([document.id, document.sentences, document.reference, dict(document.fields)])
        row = {"lead": lead_counts, "oracle": oracle_counts, "oracle_picks": padded(best, k)}
        row |= {"text": np.frombuffer(text, np.uint8), POSITION: np.array([position])}
        rows.append(row | {a: getattr(example, a) for a in ARRAYS})
        exact = is_exhaustive(n, k)
        tally.update(
            documents=1,
            summaries_scored=math.comb(n, len(best)) if exact else 0,
            inexact_oracles=int(not exact),
            over_limit=int(n < len(document.sentences)),
        )
    kinds = COLUMNS | {POSITION: "<i8"}
    columns = {name: Rows.pack([row[name] for row in rows], kind) for name, kind in kinds.items() if rows}
    return _Chunk(part, columns, tally, skipped)
