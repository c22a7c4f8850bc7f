"""JOINED: Which documents a saved model was trained on, and which its study held out.

A model in its study's folder has the study's corpus beside it. Any other has only `documents.json`, with one
short digest for each whole article, and nothing of its words or sentences.

The documents of a corpus that models are scored on: those that none of them was trained on.

Running a model on the documents that it is scored on.
"""

import hashlib
import itertools
import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from orchestrator.evaluation.scoring import Evaluation, score
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.jobs import WorkerContext
from orchestrator.stages.prepare import Prepare
from orchestrator.storage import Storage, localize, open_storage
from orchestrator.storage.corpora import (
    is_prepared,
    named_split,
    open_corpus,
    source_fingerprint,
    warn_of_skipped,
)
from orchestrator.storage.manifests import MANIFEST, read_manifest
from orchestrator.storage.study_folder import DESCRIPTION as STUDY
from orchestrator.storage.study_folder import StudyDescription, open_study
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.duplicates import copies_of
from trainables.corpus.preparation import suitable_tokenizer
from trainables.corpus.readers import ReadOptions, SummaryText, read_corpus, read_split
from trainables.corpus.store import UNSPLIT, Corpus, Split
from trainables.errors import InputError, counted, unknown
from trainables.formats import digest, read_description
from trainables.inference.model import Model
from trainables.inference.pickers import LeadPicker
from trainables.model_folder import DESCRIPTION, read_model_description
from trainables.rouge.tokenizers import get_tokenizer

RECORD = "documents.json"
_FORMAT = 1
_ODDS = 1 << 16  # against an unrelated article having the digest of one of the study's
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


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
    splits: dict[str, Digests] = field(default_factory=dict)  # from the record, where there is no `study`
    inherited: tuple[Digests, ...] = ()  # what the models that it was fine-tuned from were trained on
    is_known: bool = True  # False if it, or one of those, left no trace of its documents
    is_apart: bool = False  # whether its study kept copies out of different splits
    sources: tuple[str, ...] = ()  # fingerprints: of its study's prepared corpus, then of the files
    reading: dict[str, str | None] = field(default_factory=dict)  # how the study read them
    study: StudyContext | None = None  # with its corpus, if that is at hand
    earlier_text: tuple[Split, ...] = ()  # of those earlier models, where their studies are at hand

    @property
    def text(self) -> list[Split]:
        """What it was trained on, as far as the text is at hand."""
        own = [self.study.corpus().split(name) for name in self.learnt] if self.study else []
        return [*own, *self.earlier_text]

    def digests(self, split: str) -> Digests | None:
        """Of a split of its study, if anything is known of that."""
        if self.study is None:
            return self.splits.get(split)
        empty = Digests(_salt(self.study), _ODDS * sum(self.study.prepared["documents"].values()))
        return replace(empty, values=Counter(map(empty.of, documents_in(self.study.corpus().split(split)))))

    def is_own(self, source: str, fingerprint: str) -> bool:
        """Whether these are its study's own files. Earlier studies say so only by the key of `prepare`."""
        if fingerprint in self.sources:
            return True
        if self.study is None or len(self.sources) > 1:
            return False
        stage, study = Prepare(source=source), self.study.study
        as_read = study.model_copy(update={"max_sentences": self.study.corpus().max_sentences})
        keys = (
            stage.key(replace(self.study, study=settings), version)
            for settings in (study, as_read)
            for version in (stage.version, *stage.accepted_versions)
        )
        return Path(self.study.manifest(Kind.PREPARE).folder).name in keys


def documents_in(split: Split) -> Iterator[Document]:
    return map(split.document, range(len(split)))


def write_records(context: StudyContext, source: str | None, systems: Iterable[str]) -> None:
    """Give these exported models their `documents.json`. `source` is the study's data, on this machine."""
    own = _in_study(context, ())
    splits = {name: digests.to_json() for name in SPLITS if (digests := own.digests(name))}
    sources = [*own.sources, *([source_fingerprint(source)] if source else [])]
    origin = TrainingDocuments()
    for folder in map(Path, context.worker.revisions):
        if (folder / DESCRIPTION).is_file():  # the model of `init_from`, or the part of it that is tuned
            whole = folder.parent if (folder.parent / DESCRIPTION).is_file() else folder
            origin = find_training(whole, context.study.init_from)
    inherited = [d.to_json() for d in (*map(origin.digests, origin.learnt), *origin.inherited) if d]
    for system in systems:
        folder = context.storage.fetch(f"models/{system}")
        learnt = _learnt(folder, system == context.refitted)
        record = {
            "format": _FORMAT,
            "learnt": learnt,
            "is_known": origin.is_known or not learnt,
            "is_apart": own.is_apart,
            "sources": sources,
            "reading": own.reading,
            "splits": splits,
            "inherited": inherited if learnt else [],
        }
        context.storage.write(f"models/{system}/{RECORD}", orjson.dumps(record))


def find_training(folder: Path, name: str | None, seen: frozenset[Path] = frozenset()) -> TrainingDocuments:
    """Of the model in `folder`, which the user called `name`. `seen` has the models fine-tuned from it."""
    recorded, found = _recorded(folder), _find_study(folder, name)
    if found is None or (recorded and recorded.splits["train"].salt != _salt(found[0])):
        return recorded or TrainingDocuments(is_known=not _learnt(folder, False))
    context, is_refitted = found
    training = _in_study(context, _learnt(folder, is_refitted))
    if recorded:
        training = replace(
            training, inherited=recorded.inherited, is_known=recorded.is_known, sources=recorded.sources
        )
    if not training.learnt or not (origin := _origin(context, seen | {folder})):
        return training
    training = replace(training, earlier_text=tuple(origin.text))
    if recorded:
        return training
    as_digests = [] if origin.study else [origin.splits[split] for split in origin.learnt]
    return replace(training, inherited=(*as_digests, *origin.inherited), is_known=origin.is_known)


def _salt(context: StudyContext) -> str:
    return digest(RECORD, context.prepared["fingerprints"])


def _learnt(folder: Path, is_refitted: bool) -> tuple[str, ...]:
    if read_model_description(folder)["model"] in ("lead", "random"):
        return ()
    return SPLITS[:2] if is_refitted else SPLITS[:1]


def _in_study(context: StudyContext, learnt: tuple[str, ...]) -> TrainingDocuments:
    corpus = context.corpus()
    return TrainingDocuments(
        learnt=learnt,
        is_apart=corpus.description["format"] > 2,
        sources=(source_fingerprint(corpus.folder),),
        reading=asdict(context.study.data.reading()),
        study=context,
    )


def _recorded(folder: Path) -> TrainingDocuments | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    stored = read_description(path, _FORMAT)
    try:
        return TrainingDocuments(
            learnt=tuple(stored["learnt"]),
            splits={name: Digests.from_json(stored["splits"][name]) for name in SPLITS},
            inherited=tuple(map(Digests.from_json, stored["inherited"])),
            is_known=stored["is_known"],
            is_apart=stored["is_apart"],
            sources=tuple(stored["sources"]),
            reading=stored["reading"],
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Copy it again, or delete it and rerun its study.") from error


def _find_study(folder: Path, name: str | None) -> tuple[StudyContext, bool] | None:
    """The study that the model lies in, if it still has its corpus, and whether the model was refitted."""
    parts = name.rstrip("/").split("/") if name and name.lower().startswith("s3://") else []
    on_s3 = {"/".join(parts[:end]): tuple(parts[end:]) for end in range(len(parts), 2, -1)}
    on_disk = {str(up): folder.relative_to(up).parts for up in folder.parents if (up / STUDY).is_file()}
    for location, inside in (on_s3 or on_disk).items():
        with suppress(InputError, OSError):  # no study, or one that this user may not read
            storage, description = open_study(location)
            inside = inside or folder.relative_to(storage.path("").resolve()).parts  # a study was named
            return _stored_study(storage, description, inside)
    return None


def _stored_study(
    storage: Storage, description: StudyDescription, inside: tuple[str, ...]
) -> tuple[StudyContext, bool] | None:
    stages = description["stages"]
    if inside[0] == "stages":  # the corpus of an unfinished study is known if it has prepared only one
        prepared = [name for name in storage.list(f"stages/{Kind.PREPARE}") if name.endswith(MANIFEST)]
        stages = {Kind.PREPARE: prepared[0].removesuffix(f"/{MANIFEST}")} if len(prepared) == 1 else {}
    elif "/".join(inside[:2]) not in description["exported"]:
        return None
    done = {
        str(kind): manifest
        for kind in (Kind.PREPARE, Kind.REFIT)
        if kind in stages and (manifest := read_manifest(storage, stages[kind]))
    }
    if Kind.PREPARE not in done:
        return None
    study = Study.model_validate(description["study"])
    context = StudyContext(study=study, worker=WorkerContext(storage=storage), done=done)
    return context, inside[:2] in (("models", context.refitted), ("stages", Kind.REFIT))


def _origin(context: StudyContext, seen: frozenset[Path]) -> TrainingDocuments | None:
    """Of the model that the study fine-tuned, if any, where the study last found it."""
    name = context.study.init_from
    if name is None or not context.storage.exists("inputs"):
        return None
    with suppress(InputError, OSError):
        if name.lower().startswith("s3://") or Path(name).expanduser().is_dir():
            storage = open_storage(name)
            if storage.exists(STUDY):  # which gives settings, and no weights
                return None
            if (folder := storage.fetch("").resolve()) not in seen:
                return find_training(folder, name, seen)
    return TrainingDocuments(is_known=False)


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


def _training_of(model: Model) -> TrainingDocuments:
    if model.folder is None or not model.folder.is_dir():
        return TrainingDocuments(is_known=isinstance(model.picker, LeadPicker))
    return find_training(model.folder, model.name)


def _own_documents(
    trainings: Sequence[TrainingDocuments], source: str, split: str, reading: ReadOptions
) -> dict[TrainingDocuments, list[Document]]:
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
    trainings: Sequence[TrainingDocuments], source: str, split: str | None, reading: ReadOptions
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
    documents: Sequence[Document], trainings: Iterable[TrainingDocuments], cleared: set[TrainingDocuments]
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


def score_model(model: Model, selection: Selection, perl: bool) -> Evaluation:
    summaries = list(model.summarize_all(selection.documents))
    produced = [SummaryText(s.id, s.sentences, s.indices) for s in summaries]
    wanted = [SummaryText(d.id, list(d.reference), None, d.alternatives) for d in selection.documents]
    result = score(produced, wanted, selection.tokenizer, model.length.sentences, perl)
    if unread := sum(summary.unread for summary in summaries):
        result["unread"] = unread
    if selection.left_out:
        result["left_out"] = selection.left_out
    if selection.unchecked:
        result["unchecked"] = True
    return result
