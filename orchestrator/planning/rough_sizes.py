"""The size of a study's corpus, guessed in a second or two, so that a time can be refused at once."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from orchestrator.data.fingerprint import is_prepared
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.stages.prepare import preparation_of
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import ReadOptions, read_corpus
from trainables.corpus.readers.paths import find_files
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import UNSPLIT, Corpus, split_sizes

_HEAD_BYTES = 1_000_000  # of text, that are read
_COMPRESSED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".parquet", ".xlsx")
_COMPRESSION = 3  # of prose


def rough_sizes(plan: StudyPlan) -> Sizes:
    """Of the whole corpus, whatever `data.limit` is."""
    settings = replace(preparation_of(plan.study), limit=None)
    if settings.sentences == "auto":  # advising K would take longer than all the rest
        settings = replace(settings, sentences=min(3, settings.read))
    if plan.source is None:
        return Sizes.of_documents(sample_documents(), settings)
    if is_prepared(Path(plan.source)):
        return Sizes.of_corpus(Corpus(Path(plan.source)))
    return _of_files(plan.source, plan.study.data.reading(), settings)


def _of_files(source: str, reading: ReadOptions, settings: Preparation) -> Sizes:
    """The files are taken to hold more documents like their first."""
    head: list[Document] = []
    read, began = 0, 0.0
    for document in read_corpus(source, reading):
        began = began or time.perf_counter()  # the first document also waits for the libraries
        head.append(document)
        read += sum(len(sentence.encode()) + 1 for sentence in (*document.sentences, *document.reference))
        if read > _HEAD_BYTES and len(head) >= len(SPLITS):
            break
    else:
        return Sizes.of_documents(head, settings)
    seconds, parts = time.perf_counter() - began, Counter[str]()
    for file, split in find_files(source).items():
        compression = _COMPRESSION if file.suffix.lower() in _COMPRESSED else 1
        parts[split or UNSPLIT] += compression * file.stat().st_size
    counts = split_sizes({part: max(size * len(head) // read, len(SPLITS)) for part, size in parts.items()})
    return replace(
        Sizes.of_documents((replace(document, split=None) for document in head), settings),
        train=counts["train"],
        validation=counts["validation"],
        test=counts["test"],
        reading_seconds=seconds * parts.total() / read,
    )
