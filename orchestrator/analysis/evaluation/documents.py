"""The documents of a corpus that models are scored on: those that none of them was trained on."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from orchestrator.analysis.evaluation.training import Digests, Training, documents_in, find_training
from orchestrator.data.fingerprint import is_prepared, named_split, source_fingerprint, warn_of_skipped
from orchestrator.data.prepare import open_corpus
from orchestrator.storage import localize
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.duplicates import copies_of
from trainables.corpus.preparation import suitable_tokenizer
from trainables.corpus.readers import ReadOptions, read_corpus, read_split
from trainables.corpus.store import UNSPLIT, Corpus, Split
from trainables.errors import InputError, unknown
from trainables.rouge.tokenizers import get_tokenizer
from trainables.summarizing import Model, lead
from trainables.wording import counted

_log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Selection:
    documents: list[Document]
    tokenizer: str
    split: str | None  # the one that was asked for; else test, where they are a study's own
    left_out: int  # documents that a model was trained on
    unchecked: bool  # whether a model's training documents are unknown
    warnings: list[str]


def select_documents(
    models: Mapping[str, Model], data: str | Path, split: str | None, reading: ReadOptions, tokenizer: str
) -> Selection:
    """A study's own files give its own split, and any others all their test documents, less those trained on.

    Args:
        models: By what to call each in a message.
        data: Files, or a prepared corpus.
        split: The one that the user named, if any.
        reading: What the user said of how to read the files. A study's own settings fill in the rest.
        tokenizer: A name, or "auto" for the models' own.
    """
    if split is not None and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    source, wanted = localize(str(data)), split or "test"
    trainings = {name: _training_of(model) for name, model in models.items()}
    own = _own_documents(list(trainings.values()), source, wanted, reading)
    if own:
        documents, split = _union(own.values()), wanted
        prepared_with = next((t.study.prepared["tokenizer"] for t in own if t.study), None)
    else:
        documents, prepared_with = _other_documents(list(trainings.values()), source, split, reading)
    if tokenizer == "auto":
        tokenizer = _shared_tokenizer(models.values(), prepared_with or suitable_tokenizer(documents))
    documents = _scorable(documents, tokenizer)

    # Its study has compared these very documents with train, so the score stays that of its report.
    cleared = {t for t in own if t.is_apart and wanted not in t.learnt and len(own[t]) >= len(documents)}
    is_trained = _trained_on(documents, trainings.values(), cleared)
    kept, left_out = list(itertools.compress(documents, ~is_trained)), int(is_trained.sum())
    who = next(iter(models)) if len(models) == 1 else "one of the models"
    if not kept:
        refit = " A refit trains on validation too." if any(t.learnt[1:] for t in trainings.values()) else ""
        raise InputError(
            f"There is nothing to score: {who} was trained on every {f'{split} ' if split else ''}document "
            f"of {data}, or on a copy of it.{refit} Score a study's own test split, or other documents."
        )
    warnings = [
        f"Left out {left_out:,} of {counted(len(documents), 'document')}, which {who} was trained on."
    ]
    warnings = warnings if left_out else []
    for name, training in trainings.items():
        warnings += _caveats(name, training, kept, training in cleared and wanted == "test")
    return Selection(
        kept, tokenizer, split, left_out, not all(t.is_known for t in trainings.values()), warnings
    )


def _training_of(model: Model) -> Training:
    if model.folder is None or not model.folder.is_dir():
        return Training(is_known=model.choose is lead)
    return find_training(model.folder, model.name)


def _own_documents(
    trainings: Sequence[Training], source: str, split: str, reading: ReadOptions
) -> dict[Training, list[Document]]:
    """For each model whose study read these very files, that study's split."""
    if not any(training.sources for training in trainings) or not _can_be_read_twice(source):
        return {}
    fingerprint, own = source_fingerprint(source), {}
    asked = {name: value for name, value in asdict(reading).items() if value is not None}
    if asked and is_prepared(Path(source)):
        open_corpus(source, **asked)  # which refuses options that it was not prepared with
    for training in (training for training in trainings if training.is_own(source, fingerprint)):
        if training.study and asked.items() <= training.reading.items():
            own[training] = list(documents_in(training.study.corpus().split(split)))
        elif digests := training.digests(split):
            options = ReadOptions(**(training.reading | asked))
            labelled = _labelled(source, split, options)
            own[training] = digests.pick(labelled) or digests.pick(_every_document(source, options))
    return {training: documents for training, documents in own.items() if documents}


def _can_be_read_twice(source: str) -> bool:
    return not (Path(source).is_fifo() or Path(source).is_char_device())


def _other_documents(
    trainings: Sequence[Training], source: str, split: str | None, reading: ReadOptions
) -> tuple[list[Document], str | None]:
    """The documents, and their tokeniser if they had to be prepared. A split that the files name never is."""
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
        for digests in filter(None, (training.digests(split) for training in trainings)):
            picked = digests.pick(_every_document(str(corpus.folder), reading))
            found += [picked] if len(picked) == digests.values.total() else []
    return _union(found) or list(documents_in(named_split(corpus, split))), corpus.tokenizer


def _labelled(source: str, split: str, reading: ReadOptions) -> list[Document]:
    return [] if is_prepared(Path(source)) else list(read_split(source, split, reading))


def _every_document(source: str, reading: ReadOptions) -> Iterator[Document]:
    if not is_prepared(Path(source)):
        return read_corpus(source, reading)
    corpus = Corpus(Path(source))
    return itertools.chain.from_iterable(documents_in(corpus.part(name)) for name in corpus.parts)


def _union(lists: Iterable[list[Document]]) -> list[Document]:
    """Studies may have cut one article into other sentences, and a split may hold one article twice."""
    union: dict[tuple[str, int], Document] = {}
    for documents in lists:
        seen = Counter[str]()
        for document in documents:
            seen[article := "".join("".join(document.sentences).split())] += 1
            union.setdefault((article, seen[article]), document)
    return list(union.values())


def _trained_on(
    documents: Sequence[Document], trainings: Iterable[Training], cleared: set[Training]
) -> np.ndarray:
    texts, recorded = dict[str, Split](), list[Digests]()
    for training in trainings:
        splits = training.earlier_text if training in cleared else training.text
        texts |= {split.fingerprint: split for split in splits}
        recorded += training.inherited
        if training.study is None and training not in cleared:
            recorded += [training.splits[name] for name in training.learnt]
    is_trained = np.zeros(len(documents), bool)
    if texts:
        is_trained |= copies_of(documents, itertools.chain.from_iterable(map(documents_in, texts.values())))
    for digests in recorded:
        is_trained |= [digests.of(document) in digests.values for document in documents]
    return is_trained


def _caveats(name: str, training: Training, documents: Sequence[Document], is_own_test: bool) -> list[str]:
    caveats = []
    if not training.is_known:
        whose = "the model that it was fine-tuned from" if training.learnt else "it"
        caveats.append(
            f"The documents could not be checked against all that {name} was trained on, since {whose} has "
            "no record of that and was not found in its study's folder."
        )
    elif training.learnt and training.study is None and not is_own_test:
        caveats.append(
            f"Away from its study's folder, {name} knows copies of its documents, but no near copies."
        )
    if training.learnt == ("train",) and not is_own_test:
        if training.study:
            seen = copies_of(documents, documents_in(training.study.corpus().split("validation"))).sum()
        else:
            seen = len(training.splits["validation"].pick(documents))
        if seen:
            caveats.append(
                f"The scores include {counted(seen, 'validation document')}, on which {name} was chosen."
            )
    return caveats


def _shared_tokenizer(models: Iterable[Model], suitable: str) -> str:
    """The models' own; for the lead, which has none, or where they differ, the one that suits the text."""
    own = {suitable if model.tokenizer == "auto" else model.tokenizer for model in models}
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
        raise InputError("There is nothing to score: no reference has a word in it, or no article has.")
    warn_of_skipped(skipped)
    return kept
