"""The stages that run saved models over documents, with a job and a file of outputs for each model."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.evaluation.ranking import rank_pool
from orchestrator.stages.base import JobList, Result, StageRun, WorkerStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.jobs import DataRef, History, Job, artifact_key, without_none
from orchestrator.storage.manifests import ArtifactRef
from trainables.corpus.example import Example
from trainables.summarizers.ensemble import load_saved
from trainables.training.prediction import Row, map_documents, predict
from trainables.training.workers import Workers

_BATCH = 16


@dataclass(frozen=True)
class Request:
    """One saved model, to be run over some documents."""

    system: str  # whose resources it takes
    model: ArtifactRef
    data: DataRef
    pool: int | None = None  # rank this many candidates a document, rather than summarise
    seed: int = 0  # of the pool

    def key(self) -> object:
        run = {
            "model": artifact_key(self.model),
            "data": self.data.key(),
            "pool": self.pool,
            "seed": self.seed,
        }
        return [self.system, without_none(run)]


@dataclass(frozen=True, kw_only=True)
class InferenceJob(Job):
    request: Request

    def work(self, workers: Workers) -> Iterator[History]:
        model = load_saved(self.context.fetch(self.request.model.location)).to(workers.device)
        split, pool = self.request.data.load(self.context), self.request.pool

        def rank(examples: Sequence[Example]) -> list[Row]:
            assert pool is not None
            k, seed, scorers = model.context.sentences, self.request.seed, model.subset_scorers(examples)
            return [
                {"ranks": rank_pool(example, k, scorer, pool, seed)}
                for example, scorer in zip(examples, scorers, strict=True)
            ]

        outputs = (
            map_documents(rank, split, workers, _BATCH) if pool else predict(model, split, workers, _BATCH)
        )
        self.context.write(self.location, self.request.data.add_metric(self.context, outputs).to_bytes())
        yield from ()


class InferenceStage(WorkerStage):
    """A subclass lists its `requests`, and may `conclude` something from their outputs."""

    version = 2
    accepted_versions = (1,)  # whose summaries may repeat a sentence

    @abstractmethod
    def requests(self, context: StudyContext) -> dict[str, Request]:
        """By label. The outputs go to `<label>.safetensors`."""

    def conclude(self, context: StudyContext, folder: str) -> Result:
        """What to record, once all the outputs are there."""
        return {}

    def inputs(self, context: StudyContext) -> object:
        return {label: request.key() for label, request in self.requests(context).items()}

    def open(self, context: StudyContext, folder: str) -> StageRun:
        jobs = {
            label: InferenceJob(
                context=context.worker,
                stage=self.name,
                number=number,
                location=f"{folder}/{label}.safetensors",
                resources=context.study.resources_of(request.system).with_workers(1),
                request=request,
            )
            for number, (label, request) in enumerate(self.requests(context).items())
        }
        stored = context.storage.list(folder)
        return JobList(
            jobs,
            is_done=lambda job: job.location in stored,
            conclude=lambda: {"labels": list(jobs), **self.conclude(context, folder)},
        )
