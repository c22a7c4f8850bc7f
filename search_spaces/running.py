"""The parts of a study file that say how its trials are searched and where they run."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from search_spaces.distributions import Strict, Value


class Resources(Strict):
    """What one trial takes. They never change a stage's key."""

    workers: PositiveInt = 1
    """Above 1, the trial runs under Ray Train with DistributedDataParallel."""
    cpus_per_worker: PositiveFloat = 1
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] = 0
    """A fraction lets trials share a GPU."""
    spread: bool = False
    """Put each worker on a node of its own."""


class Search(Strict):
    documents: PositiveInt | None = None
    """Train the trials on this many documents; the winner is then retrained on all."""
    validation_documents: PositiveInt | None = None
    """Score a summariser's trials on this many documents; the winner is then retrained."""
    params: dict[str, Value] = {}
    """Values that hold during the search only, such as fewer epochs; the winner is then retrained."""
    sampler: Literal["tpe", "random"] = "tpe"
    pruning: bool = True
    """Stop poor trials early, by asynchronous successive halving."""
    grace: PositiveInt = 2
    """Validations that every trial gets before it can be stopped."""
    parallel: PositiveInt = 8
    """Trials of this search at once. The sampler learns only from those that have ended."""


class Cluster(Strict):
    """How a study treats the cluster that it has joined. It never changes a stage's key."""
