"""A saved model, run over some documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.jobs.base import History, Job
from orchestrator.jobs.data import Data
from orchestrator.jobs.ranking import rank_pool
from trainables.corpus.example import Example
from trainables.summarizers.ensemble.model import load_saved
from trainables.training.prediction import Row, map_documents, predict
from trainables.training.workers import Workers

_BATCH = 16


@dataclass(frozen=True, kw_only=True)
class InferenceSpec:
    model: ArtifactRef
    data: Data
    pool: int | None = None  # rank this many candidates a document, rather than summarise
    seed: int = 0  # of the pool


@dataclass(frozen=True, kw_only=True)
class InferenceJob(Job):
    spec: InferenceSpec

    def work(self, workers: Workers) -> Iterator[History]:
        model = load_saved(self.context.fetch(self.spec.model.location)).to(workers.device)
        split, pool = self.spec.data.load(self.context), self.spec.pool

        def rank(examples: Sequence[Example]) -> list[Row]:
            assert pool is not None
            k, seed, scorers = model.context.sentences, self.spec.seed, model.subset_scorers(examples)
            return [
                {"ranks": rank_pool(example, k, scorer, pool, seed)}
                for example, scorer in zip(examples, scorers, strict=True)
            ]

        outputs = (
            map_documents(rank, split, workers, _BATCH) if pool else predict(model, split, workers, _BATCH)
        )
        self.context.write(self.location, outputs.to_bytes())
        yield from ()
