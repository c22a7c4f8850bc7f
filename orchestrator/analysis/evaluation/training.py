"""Which documents a saved model was trained on, and which its study held out.

A model in its study's folder has the study's corpus beside it. Any other has only `documents.json`, with one
short digest for each whole article, and nothing of its words or sentences.
"""

import hashlib
import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from orchestrator.artifacts.manifests import MANIFEST, read_manifest
from orchestrator.artifacts.study_folder import DESCRIPTION as STUDY
from orchestrator.artifacts.study_folder import StudyDescription, open_study
from orchestrator.data.fingerprint import source_fingerprint
from orchestrator.jobs.context import WorkerContext
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.stages.prepare import Prepare
from orchestrator.storage import Storage, open_storage
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.store import Split
from trainables.errors import InputError
from trainables.formats import digest, read_description
from trainables.model_folder import DESCRIPTION, read_model_description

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
class Training:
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
    origin = Training()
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


def find_training(folder: Path, name: str | None, seen: frozenset[Path] = frozenset()) -> Training:
    """Of the model in `folder`, which the user called `name`. `seen` has the models fine-tuned from it."""
    recorded, found = _recorded(folder), _find_study(folder, name)
    if found is None or (recorded and recorded.splits["train"].salt != _salt(found[0])):
        return recorded or Training(is_known=not _learnt(folder, False))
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


def _in_study(context: StudyContext, learnt: tuple[str, ...]) -> Training:
    corpus = context.corpus()
    return Training(
        learnt=learnt,
        is_apart=corpus.description["format"] > 2,
        sources=(source_fingerprint(corpus.folder),),
        reading=asdict(context.study.data.reading()),
        study=context,
    )


def _recorded(folder: Path) -> Training | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    stored = read_description(path, _FORMAT)
    try:
        return Training(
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


def _origin(context: StudyContext, seen: frozenset[Path]) -> Training | None:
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
    return Training(is_known=False)
