"""Which documents a saved model was trained on, so that it is never scored on them.

They are found in the model's study while it lies there. For a model that is copied elsewhere, each export
gets a `documents.json`, with a digest of each article of the study and of the models that it was tuned from.
"""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import orjson

from orchestrator.evaluation.held_out import Digests, TrainingDocuments, documents_in, trained_on
from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import WorkerContext
from orchestrator.stages.prepare import Prepare
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.corpora import source_fingerprint
from orchestrator.storage.manifests import MANIFEST, Manifest, read_manifest
from orchestrator.storage.study_folder import DESCRIPTION as STUDY
from orchestrator.storage.study_folder import StudyDescription, open_study
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS
from trainables.errors import InputError, counted
from trainables.formats import digest, read_description
from trainables.model_folder import DESCRIPTION, UNTRAINED, read_model_description

RECORD = "documents.json"
_FORMAT = 1
_ODDS = 1 << 16  # against an unrelated article having the digest of one of the study's
_TOLERATED = 0.01  # of a held-out split; in a large one, a few digests match by chance

_log = logging.getLogger("leadsum")


def write_records(context: StudyContext, source: str | None, systems: Iterable[str]) -> None:
    """Give these exported models their `documents.json`. `source` is the study's data, on this machine."""
    own, origin = _in_study(context, ()), _fine_tuned_from(context)
    splits = {name: own.digests(name).to_json() for name in SPLITS}
    sources = [*own.sources, *([source_fingerprint(source)] if source else [])]
    inherited = [digests.to_json() for digests in (*map(origin.digests, origin.learnt), *origin.inherited)]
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


def check_held_out(context: StudyContext) -> None:
    """Refuse a study whose validation or test documents trained the model that it fine-tunes.

    Dropping them would change the splits, and with them the key of every stage. A study that has already
    begun to train is warned instead, so that it can still be resumed, and so is one with very few of them.
    """
    origin, found, is_serious = _fine_tuned_from(context), [], False
    if not origin.is_known:
        _log.warning(
            "init_from names a model with no record of all that it was trained on, so the validation and "
            "test documents could not be checked against that."
        )
    if not origin.learnt:
        return
    for split in SPLITS[1:]:
        documents = list(documents_in(context.corpus().split(split)))
        is_seen = trained_on(documents, [origin])
        if seen := [document.id for document in itertools.compress(documents, is_seen)]:
            total = counted(len(documents), f"{split} document")
            found.append(f"{len(seen):,} of this study's {total} (such as {', '.join(seen[:3])})")
            is_serious |= len(seen) > _TOLERATED * len(documents)
    if not found:
        return
    fault = f"The model of init_from was trained on {' and '.join(found)}, which would inflate the scores."
    if is_serious and not context.storage.exists("stages/search"):
        raise InputError(
            f"{fault} Leave its training documents out of the corpus, or give the corpus splits of its own "
            "that have them in train."
        )
    _log.warning("%s `leadsum evaluate` scores a model without them.", fault)


def find_training(folder: Path, name: str | None, seen: frozenset[Path] = frozenset()) -> TrainingDocuments:
    """The documents of a saved model, from its study and its `documents.json`.

    Args:
        folder: The model's folder on this machine.
        name: What the user called it, which leads to its study if that is on S3.
        seen: The models that were fine-tuned from it, so that a circle of `init_from` ends.
    """
    recorded, found = _recorded(folder), _find_study(folder, name)
    if found is None or (recorded and recorded.digests("train").salt != _salt(found[0])):
        return recorded or TrainingDocuments(is_known=not _learnt(folder, False))
    context, is_refitted = found
    training = _in_study(context, _learnt(folder, is_refitted))
    if recorded:
        training = replace(
            training, inherited=recorded.inherited, is_known=recorded.is_known, sources=recorded.sources
        )
    if len(training.sources) == 1:
        training = replace(training, was_read_from=functools.partial(_has_prepared, context))
    if not training.learnt or not (origin := _stored_origin(context, seen | {folder})):
        return training
    training = replace(training, earlier_text=tuple(origin.text))
    if recorded:
        return training
    as_digests = () if origin.corpus else map(origin.digests, origin.learnt)
    return replace(training, inherited=(*as_digests, *origin.inherited), is_known=origin.is_known)


def _salt(context: StudyContext) -> str:
    return digest(RECORD, context.prepared["fingerprints"])


def _learnt(folder: Path, is_refitted: bool) -> tuple[str, ...]:
    if read_model_description(folder)["model"] in UNTRAINED:
        return ()
    return SPLITS[:2] if is_refitted else SPLITS[:1]


def _in_study(context: StudyContext, learnt: tuple[str, ...]) -> TrainingDocuments:
    corpus = context.corpus()

    def digests(split: str) -> Digests:
        empty = Digests(_salt(context), _ODDS * sum(context.prepared["documents"].values()))
        return replace(empty, values=Counter(map(empty.of, documents_in(corpus.split(split)))))

    return TrainingDocuments(
        learnt=learnt,
        digests=digests,
        is_apart=corpus.description["format"] > 2,
        sources=(source_fingerprint(corpus.folder),),
        reading=asdict(context.study.data.reading()),
        corpus=corpus,
    )


def _has_prepared(context: StudyContext, source: str) -> bool:
    """Whether the study's corpus came from these files, going by the key of its `prepare` stage."""
    stage = Prepare(source=source)
    as_read = context.study.model_copy(update={"max_sentences": context.corpus().max_sentences})
    keys = (
        stage.key(replace(context, study=settings), version)
        for settings in (context.study, as_read)
        for version in (stage.version, *stage.accepted_versions)
    )
    return Path(context.done["prepare"].folder).name in keys


def _recorded(folder: Path) -> TrainingDocuments | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    stored = read_description(path, _FORMAT)
    try:
        return TrainingDocuments(
            learnt=tuple(stored["learnt"]),
            digests={name: Digests.from_json(stored["splits"][name]) for name in SPLITS}.__getitem__,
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
            return _study_around(storage, description, inside)
    return None


def _study_around(
    storage: Storage, description: StudyDescription, inside: tuple[str, ...]
) -> tuple[StudyContext, bool] | None:
    stages = description["stages"]
    if inside[0] == "stages":  # the corpus of an unfinished study is known if it has prepared only one
        prepared = [name for name in storage.list("stages/prepare") if name.endswith(MANIFEST)]
        stages = {"prepare": prepared[0].removesuffix(f"/{MANIFEST}")} if len(prepared) == 1 else {}
    elif "/".join(inside[:2]) not in description["exported"]:
        return None
    done: dict[str, Manifest] = {
        name: manifest
        for name in ("prepare", "refit")
        if name in stages and (manifest := read_manifest(storage, stages[name]))
    }
    if "prepare" not in done:
        return None
    study = Study.model_validate(description["study"])
    context = StudyContext(study=study, worker=WorkerContext(storage=storage), done=done)
    return context, inside[:2] in (("models", context.refitted), ("stages", "refit"))


def _fine_tuned_from(context: StudyContext) -> TrainingDocuments:
    """The documents of the model that a running study fine-tunes. There are none if it tunes none."""
    for folder in map(Path, context.worker.revisions):
        if (folder / DESCRIPTION).is_file():  # the model of `init_from`, or the part of it that is tuned
            whole = folder.parent if (folder.parent / DESCRIPTION).is_file() else folder
            return find_training(whole, context.study.init_from)
    return TrainingDocuments()


def _stored_origin(context: StudyContext, seen: frozenset[Path]) -> TrainingDocuments | None:
    """The same for a stored study, which has only the model's name to find it by."""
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
