"""The documents of a corpus that models are scored on: those that none of them was trained on.

A study's own files give that study's own split, so that a score agrees with its report. From any other
files, the documents that a model was trained on are left out and counted.

A model in its study's folder has the study's corpus beside it, and so finds near copies too. Any other knows
its documents only by one short digest of each whole article, which holds nothing of their words.
"""

import hashlib
import itertools
import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.evaluation.scoring import NOTHING_TO_SCORE, EvaluationSet
from orchestrator.storage import localize
from orchestrator.storage.corpora import (
    is_prepared,
    named_split,
    open_corpus,
    source_fingerprint,
    warn_of_skipped,
)
from trainables.corpus.document import Document
from trainables.corpus.duplicates import copies_of
from trainables.corpus.preparation import suitable_tokenizer
from trainables.corpus.readers import ReadOptions, read_corpus, read_split
from trainables.corpus.split import Split
from trainables.corpus.store import UNSPLIT, Corpus
from trainables.errors import InputError, counted
from trainables.rouge.tokenizers import get_tokenizer

_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())

_log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Digests:
    """Some articles, each as a salted number that is too short to tell it from all other texts."""

    salt: str
    modulus: int
    values: Counter[int] = field(default_factory=Counter)

    def of(self, document: Document) -> int:
        """Case, spaces and ASCII punctuation do not count."""
        text = unicodedata.normalize("NFKC", "".join(document.sentences)).casefold()
        letters = text.encode(errors="replace").translate(None, _NOT_LETTERS)
        return int.from_bytes(hashlib.sha256(self.salt.encode() + letters).digest()) % self.modulus

    def pick(self, documents: Iterable[Document]) -> list[Document]:
        """These articles among `documents`, each no more often than it was counted."""
        left, picked = self.values.copy(), []
        for document in documents:
            if left[value := self.of(document)]:
                left[value] -= 1
                picked.append(document)
        return picked

    def to_json(self) -> dict[str, object]:
        gaps = np.diff(sorted(self.values.elements()), prepend=0).tolist()
        return {"salt": self.salt, "modulus": self.modulus, "gaps": gaps}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Digests":
        return cls(stored["salt"], stored["modulus"], Counter(itertools.accumulate(stored["gaps"])))


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingDocuments:
    """What is known of one model's documents. By default, that it learnt from none."""

    learnt: tuple[str, ...] = ()  # the splits of its study that it was trained on
    digests: Callable[[str], Digests] = lambda split: Digests("", 1)  # of a split of its study
    inherited: tuple[Digests, ...] = ()  # what the models that it was fine-tuned from were trained on
    is_known: bool = True  # False if it, or one of those, left no trace of its documents
    is_apart: bool = False  # whether its study kept copies out of different splits
    sources: tuple[str, ...] = ()  # fingerprints: of its study's prepared corpus, then of the files
    was_read_from: Callable[[str], bool] = lambda files: False  # for a study that recorded no files
    reading: dict[str, str | None] = field(default_factory=dict)  # how the study read its files
    corpus: Corpus | None = None  # its study's, if that is at hand
    earlier_text: tuple[Split, ...] = ()  # of those earlier models, where their studies are at hand

    @property
    def text(self) -> list[Split]:
        """What it was trained on, as far as the text is at hand."""
        own = [self.corpus.split(name) for name in self.learnt] if self.corpus else []
        return [*own, *self.earlier_text]


def documents_in(split: Split) -> Iterator[Document]:
    return map(split.document, range(len(split)))


def article_text(document: Document) -> str:
    """An article without its spaces, which is the same however it was cut into sentences."""
    return "".join("".join(document.sentences).split())


def select_documents(
    trainings: Mapping[str, TrainingDocuments],
    data: str | Path,
    split: str | None,
    reading: ReadOptions,
    tokenizer: str,
    model_tokenizers: Collection[str],
) -> EvaluationSet:
    """The documents of `data` on which these models can fairly be scored.

    Args:
        trainings: Each model's documents, by what to call the model in a message.
        data: Files, or a prepared corpus.
        split: The one that the user named, if any.
        reading: What the user said of how to read the files. A study's own settings fill in the rest.
        tokenizer: A name, or "auto" to follow the models.
        model_tokenizers: The models' own.
    """
    source, wanted, models = localize(str(data)), split or "test", list(trainings.values())
    if own := _own_documents(models, source, wanted, reading):
        documents, split = _union(own.values()), wanted
        prepared_with = next((t.corpus.tokenizer for t in own if t.corpus), None)
    else:
        documents, prepared_with = _other_documents(models, source, split, reading)
    if tokenizer == "auto":
        tokenizer = _shared_tokenizer(model_tokenizers, prepared_with or suitable_tokenizer(documents))
    documents = _scorable(documents, tokenizer)

    # Its study has compared these very documents with train, so the score stays that of its report.
    cleared = {t for t in own if t.is_apart and wanted not in t.learnt and len(own[t]) >= len(documents)}
    is_trained = trained_on(documents, models, cleared)
    kept, left_out = list(itertools.compress(documents, ~is_trained)), int(is_trained.sum())
    who = next(iter(trainings)) if len(trainings) == 1 else "one of the models"
    if not kept:
        refit = " A refit trains on validation too." if any(t.learnt[1:] for t in models) else ""
        raise InputError(
            f"There is nothing to score: {who} was trained on every {f'{split} ' if split else ''}document "
            f"of {data}, or on a copy of it.{refit} Score a study's own test split, or other documents."
        )
    warnings = []
    if left_out:
        total = counted(len(documents), "document")
        warnings.append(f"Left out {left_out:,} of {total}, which {who} was trained on.")
    for name, training in trainings.items():
        warnings += _caveats(name, training, kept, training in cleared and wanted == "test")
    return EvaluationSet(
        source="data",
        documents=kept,
        tokenizer=tokenizer,
        split=split,
        left_out=left_out,
        unchecked=not all(training.is_known for training in models),
        warnings=warnings,
    )


def trained_on(
    documents: Sequence[Document],
    trainings: Iterable[TrainingDocuments],
    cleared: Collection[TrainingDocuments] = (),
) -> np.ndarray:
    """[documents] whether one of the models was trained on the document, or on a copy of it.

    Of the models in `cleared`, only what they inherited by fine-tuning is looked for.
    """
    texts, recorded = dict[str, Split](), list[Digests]()
    for training in trainings:
        splits = training.earlier_text if training in cleared else training.text
        texts |= {split.fingerprint: split for split in splits}
        recorded += training.inherited
        if training.corpus is None and training not in cleared:
            recorded += map(training.digests, training.learnt)
    is_trained = np.zeros(len(documents), bool)
    if texts:
        is_trained |= copies_of(documents, itertools.chain.from_iterable(map(documents_in, texts.values())))
    for digests in recorded:
        is_trained |= [digests.of(document) in digests.values for document in documents]
    return is_trained


def _own_documents(
    trainings: Sequence[TrainingDocuments], source: str, split: str, reading: ReadOptions
) -> dict[TrainingDocuments, list[Document]]:
    """For each model whose study read these very files, that study's split."""
    is_pipe = Path(source).is_fifo() or Path(source).is_char_device()  # which cannot be read twice
    if is_pipe or not any(training.sources for training in trainings):
        return {}
    fingerprint, own = source_fingerprint(source), {}
    asked = {name: value for name, value in asdict(reading).items() if value is not None}
    if asked and is_prepared(Path(source)):
        open_corpus(source, **asked)  # which refuses options that it was not prepared with
    for training in trainings:
        if not (fingerprint in training.sources or training.was_read_from(source)):
            continue
        if training.corpus and asked.items() <= training.reading.items():
            own[training] = list(documents_in(training.corpus.split(split)))
        else:
            digests, options = training.digests(split), ReadOptions(**(training.reading | asked))
            labelled = _labelled(source, split, options)
            own[training] = digests.pick(labelled) or digests.pick(_every_document(source, options))
    return {training: documents for training, documents in own.items() if documents}


def _other_documents(
    trainings: Sequence[TrainingDocuments], source: str, split: str | None, reading: ReadOptions
) -> tuple[list[Document], str | None]:
    """The documents of files that are no study's own, and their tokeniser if they had to be prepared."""
    if documents := _labelled(source, split or "test", reading):
        return documents, None
    corpus = open_corpus(source, **asdict(reading))
    name, *others = corpus.parts
    if split is None and not others and name != "test":
        lack = "no splits" if name == UNSPLIT else f"only a {name} split"
        _log.warning("The corpus has %s, so all %d documents are taken.", lack, len(corpus.part(name)))
        return list(documents_in(corpus.part(name))), corpus.tokenizer
    split, found = split or "test", []
    if split not in corpus.parts:  # rather than draw one, take a study's own if the corpus has all of it
        for digests in (training.digests(split) for training in trainings if training.sources):
            picked = digests.pick(_every_document(str(corpus.folder), reading))
            found += [picked] if len(picked) == digests.values.total() else []
    return _union(found) or list(documents_in(named_split(corpus, split))), corpus.tokenizer


def _labelled(source: str, split: str, reading: ReadOptions) -> list[Document]:
    """The documents that the files themselves assign to this split."""
    return [] if is_prepared(Path(source)) else list(read_split(source, split, reading))


def _every_document(source: str, reading: ReadOptions) -> Iterator[Document]:
    if not is_prepared(Path(source)):
        return read_corpus(source, reading, check_splits=False)
    corpus = Corpus(Path(source))
    return itertools.chain.from_iterable(documents_in(corpus.part(name)) for name in corpus.parts)


def _union(lists: Iterable[list[Document]]) -> list[Document]:
    """Studies may have cut one article into other sentences, and a split may hold one article twice."""
    union: dict[tuple[str, int], Document] = {}
    for documents in lists:
        seen = Counter[str]()
        for document in documents:
            seen[article := article_text(document)] += 1
            union.setdefault((article, seen[article]), document)
    return list(union.values())


def _caveats(
    name: str, training: TrainingDocuments, documents: Sequence[Document], is_own_test: bool
) -> list[str]:
    caveats = []
    if not training.is_known:
        whose = "the model that it was fine-tuned from" if training.learnt else "it"
        caveats.append(
            f"The documents could not be checked against all that {name} was trained on, since {whose} has "
            "no record of that and was not found in its study's folder."
        )
    elif training.learnt and training.corpus is None and not is_own_test:
        caveats.append(
            f"Away from its study's folder, {name} knows copies of its documents, but no near copies."
        )
    if training.learnt == ("train",) and not is_own_test:
        if training.corpus:
            seen = copies_of(documents, documents_in(training.corpus.split("validation"))).sum()
        else:
            seen = len(training.digests("validation").pick(documents))
        if seen:
            caveats.append(
                f"The scores include {counted(seen, 'validation document')}, on which {name} was chosen."
            )
    return caveats


def _shared_tokenizer(tokenizers: Iterable[str], suitable: str) -> str:
    """The models' own; for the lead, which has none, or where they differ, the one that suits the text."""
    own = {suitable if name == "auto" else name for name in tokenizers}
    if "english" in own and suitable != "english":
        _log.warning("The model's tokenizer is english, but the text is not. Try --tokenizer unicode.")
    return own.pop() if len(own) == 1 else suitable


def _scorable(documents: Sequence[Document], tokenizer: str) -> list[Document]:
    """Those with text and a reference. The others are named in a warning."""
    words, kept, skipped = get_tokenizer(tokenizer).split, [], []
    for document in documents:
        if not any(map(words, document.sentences)):
            skipped.append({"id": document.id, "reason": "no text"})
        elif not any(map(words, itertools.chain(document.reference, *document.alternatives))):
            skipped.append({"id": document.id, "reason": "no reference"})
        else:
            kept.append(document)
    if not kept:
        raise InputError(NOTHING_TO_SCORE)
    warn_of_skipped(skipped)
    return kept
