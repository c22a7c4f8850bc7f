"""Write a prepared corpus. Each document is tokenised and scored once, in chunks that any process can take.

Documents stream through a `Spool`, which draws the sample, into a `_Draft` of the store's columns. Copies and
groups are labelled once all are written. The description comes last, and marks the corpus as whole.
"""

import functools
import hashlib
import heapq
import itertools
import logging
import math
import pickle
import random
import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import orjson

from trainables.corpus.carving import divide, find_training_documents
from trainables.corpus.document import Document
from trainables.corpus.duplicates import find_copies, joined, sketch
from trainables.corpus.example import Example, analyse
from trainables.corpus.preparation import (
    TOKENIZER_DOCUMENTS,
    Preparation,
    advise_sentences,
    suitable_tokenizer,
)
from trainables.corpus.split import (
    ARRAYS,
    BASELINES,
    COLUMNS,
    SINCE_FORMAT_2,
    SINCE_FORMAT_3,
    Column,
    Rows,
    Split,
    Unread,
    append_rows,
)
from trainables.corpus.store import DESCRIPTION, FORMAT, UNSPLIT, Corpus, Part, Skipped
from trainables.errors import WITHOUT_SUMMARIES, InputError
from trainables.formats import write_description
from trainables.rouge.oracle import oracle, oracle_is_exact
from trainables.rouge.scorer import match_counts
from trainables.rouge.scores import Scores, padded

POSITION = "position"  # a column that only `audit` reads: each document's place in the input, over all parts
_TEMPORARY = {"sketch": "<u4", "group_value": "u1"}  # columns that last until copies and groups are labelled
_DTYPES = COLUMNS | SINCE_FORMAT_2 | _TEMPORARY | {POSITION: "<i8"}
CHUNK = 256  # documents
_CHUNK_SENTENCES = 20_000  # at which a chunk of long documents is full
_HEAD = 50  # documents from which the tokenizer is first guessed
_PROGRESS_SECONDS = 5
_NO_TEXT = functools.partial(Document, "", ())

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a parallel one, in order
_Positioned = tuple[int, Document]
_Row = dict[str, np.ndarray]
_Item = TypeVar("_Item")
_log = logging.getLogger("leadsum")


def write_corpus(
    documents: Iterable[Document], folder: Path, settings: Preparation, mapper: Mapper = map, **notes: object
) -> Corpus:
    """Prepare a corpus.

    Args:
        documents: They are read once. One that lacks a text or a summary is skipped, and listed.
        folder: Where to write. It must be empty.
        settings: How the documents are sampled and scored.
        mapper: What does the work on each chunk.
        **notes: Further entries of the description.
    """
    draft = _Draft(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        settings = _write_sample(
            documents, Spool(file, settings.limit, settings.seed), draft, settings, mapper
        )
    if not draft.tallies:
        reason = f"all {len(draft.skipped)} lack a text or a summary" if draft.skipped else "it is empty"
        offer = f" {WITHOUT_SUMMARIES}" if draft.skipped else ""
        raise InputError(f"The corpus has no usable document: {reason}.{offer}")
    draft.label(settings.group_field)
    if settings.group_field:  # too few groups are refused here, and not by each later study
        divide(draft.tallies, draft.part, settings.seed)

    k = settings.sentences
    if k == "auto":
        k = advise_sentences(find_training_documents(draft.tallies, draft.part, settings.seed))
        _log.info("The training documents call for summaries of length K = %d", k)
        draft.write(mapper(functools.partial(_score_chunk, k), _chunks(draft.examples())), "Scored")

    resolved = asdict(replace(settings, sentences=k, max_sentences=settings.read))
    recipe = f"{k} {settings.read} {settings.tokenizer} {settings.group_field or ''}".rstrip()
    parts = {name: draft.describe(name, recipe) for name in draft.tallies}
    found = {"advised": settings.sentences == "auto", "parts": parts, "skipped": draft.skipped}
    write_description(folder / DESCRIPTION, FORMAT, resolved | notes | found)
    return Corpus(folder)


def _write_sample(
    documents: Iterable[Document], spool: "Spool", draft: "_Draft", settings: Preparation, mapper: Mapper
) -> Preparation:
    """Write the documents that `limit` keeps, and return the settings with their tokenizer resolved."""

    def write(positioned: Iterable[_Positioned], tokenizer: str) -> None:
        chunks = _chunks((d.split or UNSPLIT, len(d.sentences), (position, d)) for position, d in positioned)
        work = functools.partial(_prepare_chunk, replace(settings, tokenizer=tokenizer))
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


class _Chunk(NamedTuple):
    """What a process makes of some documents of one part."""

    part: str
    documents: int
    columns: dict[str, Rows]
    tally: Counter[str]  # of the oracle's work
    skipped: list[Skipped]


def _prepare_chunk(settings: Preparation, chunk: tuple[str, list[_Positioned]]) -> _Chunk:
    """Every column; but while K is still to be advised, not those of `_score_chunk`."""
    part, documents = chunk
    examples, rows, skipped = [], [], list[Skipped]()
    for position, document in documents:
        example = analyse(document, settings.tokenizer, settings.read)
        if len(example.words) and len(example.reference):
            examples.append(example)
            group = document.fields.get(settings.group_field, "") if settings.group_field else ""
            temporary = {"sketch": sketch(document), "group_value": np.frombuffer(group.encode(), np.uint8)}
            rows.append(_row(example) | temporary | {POSITION: np.array([position])})
        else:
            reason = "no summary" if len(example.words) else "no text"
            skipped.append({"id": document.id, "part": part, "reason": reason})
    if settings.sentences == "auto":
        return _Chunk(part, len(rows), _columns(rows), Counter(), skipped)
    scored = _score_chunk(settings.sentences, (part, examples))
    return scored._replace(columns=_columns(rows) | scored.columns, skipped=skipped)


def _score_chunk(k: int, chunk: tuple[str, list[Example]]) -> _Chunk:
    """The columns of the lead and the oracle."""
    part, examples = chunk
    rows, tally = [], Counter[str]()
    for example in examples:
        best = oracle(example, k)
        counts = Scores(match_counts(example, np.array([np.arange(len(best)), best]))).counts
        rows.append({"lead": counts[0], "oracle": counts[1], "oracle_picks": padded(best, k)})
        if oracle_is_exact(len(example), k):
            tally["summaries_scored"] += math.comb(len(example), len(best))
        else:
            tally["inexact_oracles"] += 1
    return _Chunk(part, len(rows), _columns(rows), tally, [])


def _row(example: Example) -> _Row:
    document, others = example.document(), example.alternatives
    text: list[object] = [document.id, document.sentences, document.reference, dict(document.fields)]
    if document.alternatives:  # a part's fingerprint hashes this column, so other documents keep four fields
        text += [None, document.alternatives]
    return {name: getattr(example, name) for name in ARRAYS} | {
        "text": np.frombuffer(orjson.dumps(text), np.uint8),
        "unread": Unread.of(document.sentences, len(example)).row(),
        "alternative_words": _joined([other.words for other in others]),
        "alternative_lengths": np.array([len(other.words) for other in others], np.int32),
        "alternative_lcs": _joined([other.lcs for other in others]),
    }


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if not arrays:
        return np.empty(0, np.uint8)  # which widens to any column's type
    return np.concatenate(arrays, axis=None)


def _columns(rows: list[_Row]) -> dict[str, Rows]:
    names = rows[0] if rows else ()
    return {name: Rows.pack([row[name] for row in rows], _DTYPES[name]) for name in names}


class _Draft:
    """A corpus that is being written, and has no description yet."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tallies: dict[str, Counter[str]] = {}  # of each part that has a document
        self.skipped: list[Skipped] = []

    def write(self, chunks: Iterable[_Chunk], verb: str) -> None:
        """Append the chunks' columns, and say every few seconds how many documents are done."""
        done, reported = 0, time.monotonic()
        for chunk in chunks:
            self.skipped += chunk.skipped
            if chunk.documents:
                (self.folder / chunk.part).mkdir(parents=True, exist_ok=True)
                self.tallies.setdefault(chunk.part, Counter()).update(chunk.tally)
                for name, rows in chunk.columns.items():
                    append_rows(self.folder / chunk.part, name, rows)
            done += chunk.documents
            if time.monotonic() - reported >= _PROGRESS_SECONDS:
                _log.info("%s %s documents so far", verb, f"{done:,}")
                reported = time.monotonic()

    def clear(self) -> None:
        """Forget what has been written."""
        for name in self.tallies:
            shutil.rmtree(self.folder / name)
        self.tallies, self.skipped = {}, []

    def label(self, group_field: str | None) -> None:
        """Write the columns `copy` and `group`, once every document has been written."""
        sketches, values = (
            [Column(self.folder / name, column, kind) for name in self.tallies]
            for column, kind in _TEMPORARY.items()
        )
        copies = find_copies(np.concatenate([column.table() for column in sketches]))
        groups = copies
        if group_field:
            rows = (column[row].tobytes() for column in values for row in range(len(column.ends)))
            groups = _groups(rows, copies)
            if not any(len(column.values) for column in values):
                raise InputError(f"No document has a value in the group field {group_field!r}.")
        ends = np.cumsum([len(column.ends) for column in sketches])[:-1]
        for column, labels in (("copy", copies), ("group", groups)):
            for name, own in zip(self.tallies, np.split(labels.astype("<i8"), ends), strict=True):
                append_rows(self.folder / name, column, Rows(own, np.ones_like(own)))
        for file in [file for column in _TEMPORARY for file in self.folder.glob(f"*/{column}.*")]:
            file.unlink()

    def part(self, name: str) -> Split:
        """Its documents, without their lead and oracle."""
        kinds = {c: kind for c, kind in (_DTYPES | SINCE_FORMAT_3).items() if c not in BASELINES | _TEMPORARY}
        columns = {column: Column(self.folder / name, column, kind) for column, kind in kinds.items()}
        return Split(columns, np.arange(len(columns["text"].ends)), name)

    def examples(self) -> Iterator[tuple[str, int, Example]]:
        """Each document's part, length and arrays, fit to be sent to another process."""
        for name in list(self.tallies):
            for example in self.part(name):
                yield name, len(example), replace(example, document=_NO_TEXT)

    def describe(self, name: str, recipe: str) -> Part:
        """A part's figures. Its fingerprint hashes the `recipe`, and then its text."""
        with (self.folder / name / "text.values").open("rb") as text:
            fingerprint = hashlib.file_digest(text, lambda: hashlib.sha256(recipe.encode()))
        unread = self.part(name).unread
        return {
            "documents": unread.total_documents,
            "summaries_scored": self.tallies[name]["summaries_scored"],
            "inexact_oracles": self.tallies[name]["inexact_oracles"],
            "over_limit": unread.documents,
            "unread": asdict(unread),
            "fingerprint": fingerprint.hexdigest()[:16],
        }


def _groups(values: Iterable[bytes], copies: np.ndarray) -> np.ndarray:
    """Documents with one value are a group, and one with no value is its own. A copy joins two groups.

    But stories that many sources reprint would chain them all into one. The groups then stay apart, and the
    copies that cross between splits are dropped.
    """
    first: dict[bytes, int] = {}
    groups = np.array([first.setdefault(value, row) if value else row for row, value in enumerate(values)])
    merged = joined(groups, np.arange(len(copies)), copies)
    largest = np.bincount(groups).max()
    is_chained = np.bincount(merged).max() - largest >= (len(groups) - largest) / 4
    return groups if is_chained else merged


class Spool:
    """A seeded sample of a stream of documents, which waits on disk so that it takes little memory.

    Each document draws a random key, and each part keeps the `limit` highest, or with None all of them.
    One that lacks a text or a summary takes no place in the sample, but is kept, to be counted as skipped.

    Args:
        file: An empty temporary file that only this process can reach.
        limit: With one seed, a smaller sample is part of a larger one.
        seed: Each part has its own generator, so its sample does not depend on the other parts.
    """

    def __init__(self, file: IO[bytes], limit: int | None, seed: int) -> None:
        self._file, self._limit, self._seed = file, limit, seed
        self._kept: dict[str, list[tuple[float, int]]] = {}  # by part: a heap of keys, and places in the file
        self._empty: list[int] = []

    def fill(self, documents: Iterable[Document]) -> Iterator[_Positioned]:
        """Pass on each document with its place in the input, once it has been kept or not."""
        generators: dict[str, random.Random] = {}
        for position, document in enumerate(documents):
            part = document.split or UNSPLIT
            if part not in generators:
                generators[part], self._kept[part] = random.Random(f"{self._seed} {part}"), []
            kept, entry = self._kept[part], (generators[part].random(), self._file.tell())
            if not (document.sentences and document.reference):
                self._empty.append(self._file.tell())
                pickle.dump((position, document), self._file)
            elif len(kept) != self._limit:
                heapq.heappush(kept, entry)
                pickle.dump((position, document), self._file)
            elif heapq.heappushpop(kept, entry) is not entry:
                pickle.dump((position, document), self._file)
            yield position, document

    def __iter__(self) -> Iterator[_Positioned]:
        """The documents that were kept, in input order."""
        places = [place for kept in self._kept.values() for _, place in kept]
        return map(self._read, sorted(places + self._empty))

    def training_sample(self, documents: int) -> Iterator[Document]:
        """At most this many of the training documents, or where there are none, of the first part."""
        kept = self._kept.get("train") or next(iter(self._kept.values()), [])
        return (self._read(place)[1] for _, place in heapq.nlargest(documents, kept))

    def _read(self, place: int) -> _Positioned:
        self._file.seek(place)
        found: _Positioned = pickle.load(self._file)
        return found
