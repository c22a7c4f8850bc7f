"""`run --teacher`: have a large model write references for a sample of the documents that lack one.

This comes before the study, which then runs on `references.jsonl` as on any corpus. That file holds the
user's own references too, and marks each of the teacher's as model-labelled. Beside it, `teacher/` keeps
every answer, so none is paid for twice, and the file as it was written, so that corrections are known.
"""

import heapq
import itertools
import json
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from orchestrator.storage import Storage
from orchestrator.storage.corpora import is_prepared
from orchestrator.storage.study_folder import REFERENCES, TEACHER, claim, describe
from orchestrator.study.teachers import Prompt, Reply, TeacherModel, open_teacher
from orchestrator.wording import teacher_cost
from search_spaces.schema import Study
from trainables.corpus.document import MODEL_LABELLED, SPLITS, UNREAD_BY_TEACHER, Document
from trainables.corpus.readers import ReadOptions, read_documents
from trainables.corpus.readers.records import known_fields
from trainables.errors import InputError, counted
from trainables.formats import digest
from trainables.rouge.tokenizers import get_tokenizer, join

if TYPE_CHECKING:
    from orchestrator.study.scheduler import Executor

_POOL = 5000  # documents that the sample is drawn from
_BUCKETS = 4096  # that words are hashed into
_MOST_HELD_OUT = 500  # of the user's own references, in each of validation and test
_PATIENCE = 10  # answers, after which a run that has had no usable one stops
_PROGRESS_SECONDS = 10
_WRITTEN, _FAILED, _ORIGINAL = f"{TEACHER}/answers", f"{TEACHER}/failed", f"{TEACHER}/{REFERENCES}"
_REMEDIES = {
    "cut off": " Raise teacher.max_tokens for longer answers.",
    "too long": " Set teacher.window to the model's, and it reads the start of a longer document.",
}

log = logging.getLogger("leadsum")


class TeacherCost(TypedDict):
    """What the teacher is asked for."""

    documents: int
    input_tokens: int  # at an endpoint, an estimate
    most_output_tokens: int
    shortened: int  # documents of which it reads only the start


@dataclass(frozen=True)
class Labelling:
    """The corpus that a study with a teacher will have, before any answer is asked for.

    Attributes:
        teacher: The model.
        own: The documents that came with a reference, each in its split.
        sample: Those to be labelled, each with its prompt.
    """

    teacher: TeacherModel
    own: list[Document]
    sample: list[tuple[Document, Prompt]]

    @classmethod
    def of(cls, study: Study, source: str | None) -> "Labelling":
        """Read the documents at `source`, and choose among them."""
        assert study.teacher is not None
        if source is None or is_prepared(Path(source)):
            raise InputError("--teacher needs documents that lack summaries: name their files with --data.")
        teacher = open_teacher(study.teacher, study.resources)
        reading, wanted = study.data.reading(), study.teacher.documents
        own, pool = _read(source, reading, study.seed, max(_POOL, wanted))
        own, pool = _divide(own, pool, reading.group_field, study.seed)
        sample = varied_sample(pool, wanted, study.seed)
        prompted = [(document, teacher.prompt(document.sentences)) for document in sample]
        if unread := [
            len(d.sentences) - prompt.read for d, prompt in prompted if prompt.read < len(d.sentences)
        ]:
            log.warning(
                "%s of %s exceed the teacher's window. It reads only their starts, and leaves %s unread.",
                f"{len(unread):,}",
                counted(len(sample), "document"),
                counted(sum(unread), "sentence"),
            )
        return cls(teacher, own, prompted)

    def cost(self, known: Iterable[str] = ()) -> TeacherCost:
        """Of the prompts whose keys are not `known`."""
        waiting = self._waiting(known)
        return TeacherCost(
            documents=len(waiting),
            input_tokens=sum(prompt.tokens for prompt in waiting),
            most_output_tokens=len(waiting) * self.teacher.settings.max_tokens,
            shortened=sum(prompt.read < len(document.sentences) for document, prompt in self.sample),
        )

    def stand_ins(self) -> list[Document]:
        """The corpus, with each lead in place of the teacher's reference, to estimate the study's cost."""
        return [
            *self.own,
            *(replace(document, reference=document.sentences[:3]) for document, _ in self.sample),
        ]

    def write(self, study: Study, storage: Storage, executor: "Executor") -> None:
        """Ask for the answers that the folder lacks, and bring its `references.jsonl` up to date."""
        with storage.lock():
            description = claim(storage, study)
            if REFERENCES in description["exported"]:  # the test split's, from a run with no teacher
                storage.delete(REFERENCES)
                del description["exported"][REFERENCES]
                describe(storage, description, Study.model_validate(description["study"]))
            stored = [*storage.list(_FAILED), *storage.list(_WRITTEN)]
            answers = {Path(name).stem: Reply(**storage.read_json(name)) for name in stored}
            self._ask(answers, storage, executor)
            found = [(d, p, answers[p.key] if p.read else Reply("too long")) for d, p in self.sample]
            _report([answer for _, _, answer in found], storage)
            group_field, name = study.data.group_field, self.teacher.settings.name
            name = Path(name).name if Path(name).is_absolute() else name  # a model card names no path
            lines = [_line(document, group_field) for document in self.own]
            for document, prompt, answer in found:
                if answer.outcome == "written":
                    fields = {**document.fields, MODEL_LABELLED: name[:200]}
                    if unread := len(document.sentences) - prompt.read:
                        fields[UNREAD_BY_TEACHER] = str(unread)
                    lines.append(_line(replace(document, fields=fields), group_field, answer.text))
            _update(storage, lines)

    def _waiting(self, known: Iterable[str]) -> list[Prompt]:
        prompts, known = {prompt.key: prompt for _, prompt in self.sample if prompt.read}, set(known)
        return [prompt for key, prompt in prompts.items() if key not in known]

    def _ask(self, answers: dict[str, Reply], storage: Storage, executor: "Executor") -> None:
        """Add those that are missing to `answers`, and to the folder as each one comes."""
        if not (waiting := self._waiting(answers)):
            return
        settings, cost, new, reported = self.teacher.settings, self.cost(answers), [], time.monotonic()
        is_proven = any(answers[p.key].outcome == "written" for _, p in self.sample if p.key in answers)
        log.info("%s", teacher_cost(cost["documents"], cost["input_tokens"], cost["most_output_tokens"]))
        if settings.url:
            log.info("Their documents are sent to %s.", settings.url)

        def keep(prompt: Prompt, answer: Reply) -> None:
            nonlocal reported
            folder = _WRITTEN if answer.outcome == "written" else _FAILED
            storage.write_json(f"{folder}/{prompt.key}.json", answer._asdict())
            answers[prompt.key] = answer
            new.append(answer)
            if len(new) >= _PATIENCE and not is_proven and all(each.outcome != "written" for each in new):
                _report(new, storage)
            if time.monotonic() - reported >= _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("The teacher has answered %d of %d", len(new), len(waiting))

        self.teacher.ask(waiting, keep, executor)


def _report(answers: Sequence[Reply], storage: Storage) -> None:
    """Say what became of the answers. It is an error if none can be used."""
    outcomes = Counter(answer.outcome for answer in answers)
    written = outcomes.pop("written", 0)
    said = f"The teacher wrote {written:,} of {counted(len(answers), 'reference')}"
    if not outcomes:
        log.info("%s, which are in %s/%s", said, storage.location, REFERENCES)
        return
    said += f": {', '.join(f'{count:,} {outcome}' for outcome, count in sorted(outcomes.items()))}."
    said += "".join(remedy for outcome, remedy in _REMEDIES.items() if outcome in outcomes)
    said += f" Those answers are in {storage.location}/{_FAILED}; delete that to ask for them again."
    if not written:
        raise InputError(said)
    log.warning("%s", said)


def _chance(seed: int, value: object) -> float:
    """Between 0 and 1. It follows from the content, so more documents leave most of a sample as it is."""
    return (int(digest(seed, value)[:12], 16) + 0.5) / 16**12


def _read(source: str, reading: ReadOptions, seed: int, most: int) -> tuple[list[Document], list[Document]]:
    """The documents that have a reference, and a seeded sample of at most `most` of the others."""
    own, splits = [], set()

    def unlabelled() -> Iterator[Document]:
        for document in read_documents(source, reading):
            splits.add(document.split)
            if document.sentences and document.reference:
                own.append(document)
            elif document.sentences:
                yield document

    pool = heapq.nsmallest(most, unlabelled(), key=lambda document: _chance(seed, document.sentences))
    if not own and (named := reading.summary_field or reading.references_field):
        raise InputError(f"No document of {source} has a summary in the field {named!r}.")
    if len(splits) == 1:  # as in any corpus, a lone split is all that there is to train on
        own, pool = ([replace(document, split=None) for document in each] for each in (own, pool))
    return own, pool


def _divide(
    own: list[Document], pool: list[Document], group_field: str | None, seed: int
) -> tuple[list[Document], list[Document]]:
    """Put the user's references into the held-out splits that have none, and keep the teacher out of those.

    Returns:
        The documents that have a reference, and those that the teacher may label. Where nothing is held out,
        none has a split, so the study draws them.
    """

    def group(document: Document) -> str:
        return digest(document.fields.get(group_field or "") or document.sentences)

    if not pool:
        raise InputError(
            "No document lacks a summary, so the teacher has nothing to write. Leave out --teacher."
        )
    lacking = [split for split in ("test", "validation") if all(d.split != split for d in own)]
    free = Counter(group(d) for d in own if d.split not in SPLITS[1:] and MODEL_LABELLED not in d.fields)
    homes: dict[str, str] = {}
    sizes = dict.fromkeys(lacking, 0)
    for name in sorted(free, key=lambda name: _chance(seed, name)):
        if sizes and sizes[split := min(sizes, key=sizes.__getitem__)] < _MOST_HELD_OUT:
            homes[name] = split
            sizes[split] += free[name]
    own = [d if d.split in SPLITS[1:] else replace(d, split=homes.get(group(d))) for d in own]
    held_out = {group(document) for document in own if document.split}
    pool = [d for d in pool if d.split not in SPLITS[1:] and group(d) not in held_out]
    if not pool:
        raise InputError(
            "The teacher has nothing to write: every document that lacks a summary is in validation or test, "
            "or in the group of one that is."
        )
    rest = "train" if held_out else None
    return [replace(d, split=d.split or rest) for d in own], [replace(d, split=rest) for d in pool]


def varied_sample(documents: Sequence[Document], count: int, seed: int) -> list[Document]:
    """Documents in a seeded order, in which each waits the longer, the more it resembles one that is taken.

    That is nearly the seeding of k-means++, on sets of words. A copy is never taken, and unlike taking the
    farthest each time, it does not fill the sample with oddities. A smaller sample is part of a larger one.

    Args:
        documents: To choose from.
        count: The most to take.
        seed: The study's.
    """
    vectors = np.zeros((len(documents), _BUCKETS), np.float32)
    for vector, document in zip(vectors, documents, strict=True):
        vector[(get_tokenizer("unicode").hashes(join(document.sentences)) >> 32) % _BUCKETS] = 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    waits = -np.log1p(-np.array([_chance(seed, document.sentences) for document in documents]))
    first = {tuple(document.sentences): row for row, document in reversed(list(enumerate(documents)))}
    is_left, distances, sample = np.isin(range(len(documents)), list(first.values())), 1.0, list[Document]()
    while len(sample) < count and is_left.any():
        row = int(np.argmin(np.where(is_left, waits / np.maximum(distances, 1e-3) ** 2, np.inf)))
        sample.append(documents[row])
        is_left[row], distances = False, np.minimum(distances, 1 - vectors @ vectors[row])
    return sample


def _line(document: Document, group_field: str | None, summary: str | None = None) -> bytes:
    """A record, with the text last, so that the summary is easy to find in an editor."""
    record: dict[str, object] = {"id": document.id}
    if document.alternatives and not summary:
        record["references"] = [document.reference, *document.alternatives]
    else:
        record["summary"] = summary or document.reference
    if document.split:
        record["split"] = document.split
    # A field with a name such as "abstract" or "body" would make a second candidate for the summary or text.
    taken = {*known_fields(list(document.fields), ReadOptions()), "split"} - {group_field}
    record |= {name: value for name, value in document.fields.items() if name not in taken | record.keys()}
    return json.dumps(record | {"text": document.sentences}, ensure_ascii=False).encode(errors="replace")


def _update(storage: Storage, lines: list[bytes]) -> None:
    """Write `references.jsonl`. A line that the user has changed, added or deleted stays that way."""

    def read(name: str) -> list[bytes]:
        return (
            [line for line in storage.read(name).splitlines() if line.strip()] if storage.exists(name) else []
        )

    def text(line: bytes) -> str:
        return digest(json.loads(line)["text"])

    before = read(_ORIGINAL)
    current = read(REFERENCES) if storage.exists(REFERENCES) else before
    edited = list(itertools.filterfalse(set(before).__contains__, current))
    replaced = list(itertools.filterfalse(set(current).__contains__, before))
    if edited or replaced:
        log.info("Keeping your changes to %s.", REFERENCES)
    texts = set(map(text, replaced))
    lines = [line for line in lines if not texts or text(line) not in texts]
    if {*replaced, *lines} != set(before) or not storage.exists(REFERENCES):
        storage.write(REFERENCES, b"".join(line + b"\n" for line in dict.fromkeys(edited + lines)))
        storage.write(_ORIGINAL, b"".join(line + b"\n" for line in replaced + lines))
