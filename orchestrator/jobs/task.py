"""What a trial is trained on and judged by."""

from dataclasses import dataclass, field

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.jobs.data import Data, Side
from trainables.settings import Params


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that a trial's result depends on, besides its parameters and its seed."""

    model: str
    train: Data
    validation: Data
    side: Side | None = None  # of the validation documents that count
    shuffled: Data | None = None  # for pretraining
    late: ArtifactRef | None = None  # a classifier routes to this specialist's validation summaries
    out_of_fold: tuple[ArtifactRef, ...] = ()  # its summaries of each fold of train
    inputs: dict[str, ArtifactRef] = field(default_factory=dict)
    initial: ArtifactRef | None = None  # the stored model that is fine-tuned
    plugins: dict[str, str] = field(default_factory=dict)  # those that the model needs
    keep_first: bool = False  # whether another system needs its model of the first round
    auto_length: bool = False  # whether the model may pick another number of sentences than the corpus's K
    words: int | None = None  # the word budget of a summary
    changed_defaults: Params = field(default_factory=dict)  # see `search_spaces.defaults`
