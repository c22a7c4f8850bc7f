"""The stages that write corpora: `prepare` for the user's own, and `perturb` for its perturbed copies."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypedDict

from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import PrepareResult, StudyContext
from orchestrator.stages.costs import Cost, CostModel
from orchestrator.storage.corpora import PREPARATION_VERSION, is_prepared, preparation_inputs
from search_spaces.schema import Study
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.perturbations import perturb
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.readers import read_corpus
from trainables.corpus.sample import sample_documents
from trainables.corpus.split import Split
from trainables.corpus.store import FORMAT, UNSPLIT, Corpus
from trainables.settings import Params

log = logging.getLogger("leadsum")


@dataclass(frozen=True, kw_only=True)
class Prepare(DriverStage):
    """Reads the documents, splits and tokenises them, and finds their oracles."""

    name = "prepare"
    version = PREPARATION_VERSION
    accepted_versions = (2, 1)  # a study keeps the sentences, the sample and the splits that it began with

    source: str | None  # on this node; None is the embedded sample

    def inputs(self, context: StudyContext) -> object:
        return preparation_inputs(self.source, preparation_of(context.study), context.study.data.reading())

    def resolved_settings(self, context: StudyContext) -> Params:
        return asdict(preparation_of(context.study)) | asdict(context.study.data.reading())

    def cost(self, costs: CostModel) -> Cost:
        return costs.preparation(SPLITS, costs.sizes.reading_seconds)

    def run(self, context: StudyContext, folder: Path) -> PrepareResult:
        corpus = self._write(context, folder)
        splits, drawn, dropped = corpus.division()
        return {
            "synthetic": self.source is None,
            "documents": {name: len(split) for name, split in splits.items()},
            "fingerprints": {name: split.fingerprint for name, split in splits.items()},
            "carved": [name for name in SPLITS if name in drawn or name not in corpus.parts],
            "dropped_copies": dropped,
            "skipped": corpus.description["skipped"],
            "tokenizer": corpus.tokenizer,
            "mean_sentences": float(splits["train"].sentence_counts.mean()),
            "inexact_oracles": sum(part["inexact_oracles"] for part in corpus.parts.values()),
        }

    def _write(self, context: StudyContext, folder: Path) -> Corpus:
        settings = preparation_of(context.study)
        if self.source is None:
            return write_corpus(sample_documents(), folder, settings)
        if is_prepared(Path(self.source)):
            prepared = Corpus(Path(self.source))
            settings = replace(
                settings,
                tokenizer=prepared.tokenizer if settings.tokenizer == "auto" else settings.tokenizer,
                seed=prepared.description["seed"],
                group_field=settings.group_field or prepared.description.get("group_field"),
            )
            # Earlier formats do not know their copies.
            if prepared.description["format"] == FORMAT and not settings.differences(prepared):
                return Corpus(shutil.copytree(prepared.folder, folder, dirs_exist_ok=True))
            if prepared.description["format"] < FORMAT:
                log.warning(
                    "%s was prepared by an earlier version, and keeps the sentences that it was cut into. "
                    "Name the files that it was made from to have them read again.",
                    self.source,
                )
            documents = documents_of(prepared)
        else:
            documents = read_corpus(self.source, context.study.data.reading())
        with context.mapper() as mapper:
            return write_corpus(documents, folder, settings, mapper)


class PerturbResult(TypedDict):
    fingerprint: str
    lead: dict[str, float]  # its scores


@dataclass(frozen=True, kw_only=True)
class Perturb(DriverStage):
    """Prepares a copy of a split whose sentences have been shuffled, reversed or added to."""

    version = 2
    accepted_versions = (1,)

    perturbation: str
    split: str

    @property
    def name(self) -> str:
        return f"perturb/{self.perturbation}/{self.split}"

    def inputs(self, context: StudyContext) -> object:
        return [context.data(self.split).key(), context.study.seed]

    def cost(self, costs: CostModel) -> Cost:
        return costs.preparation([self.split])

    def run(self, context: StudyContext, folder: Path) -> PerturbResult:
        documents = perturb(context.split(self.split), self.perturbation, context.study.seed)
        part = write_derived_corpus(context, documents, folder)
        return {"fingerprint": part.fingerprint, "lead": part.lead.summary()}


def write_derived_corpus(context: StudyContext, documents: Iterable[Document], folder: Path) -> Split:
    """Prepare documents that come from the study's corpus as that was prepared, into a single part."""
    corpus = context.corpus()
    settings = replace(
        preparation_of(context.study),
        sentences=corpus.sentences,
        tokenizer=corpus.tokenizer,
        limit=None,
        group_field=None,
    )
    with context.mapper() as mapper:
        return write_corpus(documents, folder, settings, mapper).part(UNSPLIT)


def preparation_of(study: Study) -> Preparation:
    """The settings that a study prepares its corpus with."""
    return Preparation(
        sentences=study.length.sentences or "auto",
        max_sentences=study.max_sentences,
        tokenizer=study.data.tokenizer,
        seed=study.seed,
        limit=study.data.limit,
        group_field=study.data.group_field,
    )


def documents_of(corpus: Corpus) -> Iterator[Document]:
    """The documents of a prepared corpus, to prepare them again with other settings."""
    for name in corpus.parts:
        for document in corpus.part(name).documents():
            yield replace(document, split=None if name == UNSPLIT else name)
