"""The parts of a study file that say how its trials are searched and where they run."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from search_spaces.distributions import Strict, Value


class Resources(Strict):
    """What one trial takes. They never change a stage's key."""

    workers: PositiveInt = 1
    """Above 1, the trial runs under Ray Train with DistributedDataParallel."""
    max_workers: PositiveInt = 1
    """Where the cluster has room for more than `workers`, a trial takes up to this many."""
    cpus_per_worker: PositiveFloat = 1
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] = 0
    """A fraction lets trials share a GPU."""
    spread: bool = False
    """Put each worker on a node of its own."""

    @property
    def shares_gpus(self) -> bool:
        """Whether two workers of a trial could land on one GPU, which NCCL refuses."""
        return 0 < self.gpus_per_worker < 1 and not self.spread

    @property
    def most_workers(self) -> int:
        """The workers that a trial takes on a cluster with room to spare."""
        return self.workers if self.shares_gpus else max(self.workers, self.max_workers)

    def with_workers(self, count: int) -> "Resources":
        """The same, for exactly `count` workers."""
        return self.model_copy(update={"workers": count, "max_workers": count})


class Search(Strict):
    """How a system's trials are proposed and stopped."""

    documents: PositiveInt | None = None
    """Train the trials on this many documents; the winner is then retrained on all."""
    validation_documents: PositiveInt | None = None
    """Score a summariser's trials on this many documents; the winner is then retrained."""
    params: dict[str, Value] = {}
    """Values that hold during the search only, such as fewer epochs; the winner is then retrained."""
    sampler: Literal["tpe", "random", "gp", "qmc"] = "tpe"
    """Optuna's TPESampler, RandomSampler, GPSampler or QMCSampler."""
    sampler_options: dict[str, Value] = {}
    """Arguments of the sampler's class, such as n_startup_trials."""
    pruning: bool = True
    """Stop poor trials early."""
    pruner: Literal["asha", "hyperband", "median", "percentile"] = "asha"
    """Optuna's SuccessiveHalvingPruner, HyperbandPruner, MedianPruner or PercentilePruner."""
    pruner_options: dict[str, Value] = {}
    """Arguments of the pruner's class, such as reduction_factor."""
    grace: PositiveInt = 2
    """Validations that every trial gets before it can be stopped."""
    own_seeds: bool = False
    """Give each trial its own seed, which suits an ensemble. By default they differ only by parameters."""
    parallel: PositiveInt = 8
    """The most trials of this search at once. Fewer run until the sampler has results to learn from."""


class Ensembling(Strict):
    """How the system `ensemble` is chosen."""

    candidates: PositiveInt = 8
    """The best trials, of all systems together, that it chooses from."""


class Cluster(Strict):
    """How a study treats the cluster that it has joined. It never changes a stage's key."""

    wait_minutes: NonNegativeFloat = 20
    """How long to wait for nodes that can hold a trial. A wait behind other work has no limit."""
