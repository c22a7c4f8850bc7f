"""What one trial will cost, and which part of that a time limit can cut."""

import math
from dataclasses import dataclass

from orchestrator.planning.sizes import Sizes
from orchestrator.planning.speeds import Speed, decoding, million_weights, speed
from orchestrator.stages.retraining import TrainFolds
from orchestrator.stages.search import SearchStage
from orchestrator.stages.trials import TrialStage
from search_spaces.components import complete
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.settings import Params

_SHARES = {"late": 0.75, "early": 0.35}  # of the training documents, assumed until the sweep has run
_PRUNED = 0.8  # of a search's steps are left after ASHA
_SAVING_SECONDS = 0.5  # to build a model and store it


@dataclass(frozen=True, kw_only=True)
class TrialCost:
    """In seconds of one worker."""

    training: float
    steps: float
    validation: float  # of one round
    rounds: int
    validation_documents: int
    finished: float  # the share of its steps that a trial is expected to take before it is pruned
    gpus: float
    model_bytes: float
    kept: int  # trials whose models stay

    @property
    def whole(self) -> float:
        return self.training + self.rounds * self.validation + _SAVING_SECONDS

    @property
    def expected(self) -> float:
        return self.finished * (self.whole - _SAVING_SECONDS) + _SAVING_SECONDS

    @property
    def fixed(self) -> float:
        """What the shortest trial takes: it still validates once."""
        return self.validation + _SAVING_SECONDS


def trial_cost(stage: TrialStage, study: Study, sizes: Sizes) -> TrialCost:
    """Of the stage's first trial, which stands for the others."""
    system, gpus = study.trained()[stage.system], study.resources_of(stage.system).gpus_per_worker
    documents = min(sizes.train * _SHARES.get(stage.system, 1), system.documents or math.inf)
    validation, params, kept, finished = sizes.validation, _first_trial(stage.space), stage.count, 1.0
    if isinstance(stage, SearchStage):
        search, cells = stage.settings, len(stage.space.cells)
        documents = min(documents, search.documents or math.inf)
        validation = min(validation, search.validation_documents or validation)
        params, kept = params | search.params, max(cells, min(stage.candidates, stage.count))
        if search.pruning and cells == 1 and stage.count > 2 and _rounds(params) > search.grace:
            finished = _PRUNED
    elif isinstance(stage, TrainFolds):
        documents, validation = documents * (1 - 1 / stage.count), min(validation, 500)

    each = speed(stage.space.model, params, sizes, gpus > 0)
    seen = params["steps"] * params["batch_size"] if params["steps"] else documents * params["epochs"]
    seen += documents * params["pretrain_epochs"]
    return TrialCost(
        training=seen * each.train / 1000,
        steps=seen / params["batch_size"],
        validation=(validation * each.predict + _calibrating(stage, study, sizes, validation, each)) / 1000,
        rounds=_rounds(params),
        validation_documents=validation,
        finished=finished,
        gpus=gpus,
        model_bytes=4e6 * million_weights(params, with_embeddings=True),
        kept=kept,
    )


def predicting(space: Space, sizes: Sizes, on_gpu: bool) -> float:
    """The seconds that a trained model takes over a document."""
    return speed(space.model, _first_trial(space), sizes, on_gpu).predict / 1000


def _calibrating(stage: TrialStage, study: Study, sizes: Sizes, validation: int, each: Speed) -> float:
    """Milliseconds a round, to choose a model's length or its decoder in a few passes over a sample."""
    if stage.space.model == "coverage":
        return (each.predict + 12 * decoding(sizes)) * min(validation, 1e6 / sizes.words)
    if (
        stage.system in study.classifiers()
        or study.objective.measure == "recall"
        or not study.has_auto_length
    ):
        return 0
    return 3.3 * each.predict * min(validation, 256, max(48, 8192 / sizes.sentences.mean()))


def _first_trial(space: Space) -> Params:
    drawn = space.draw(lambda _, given: given.start if given.has_start else given.values[0])
    return complete(space.model, drawn)[0]


def _rounds(params: Params) -> int:
    return params["validations"] or params.get("epochs", 1)
