"""What a stage will cost: the documents that it goes through, at the speeds that have been measured."""

import math
from dataclasses import dataclass

from orchestrator.planning.sizes import Sizes
from orchestrator.planning.speeds import Speed, million_weights, preparing, speed
from orchestrator.stages.analyses import Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.base import Stage
from orchestrator.stages.kinds import Kind
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.retraining import TrainFolds
from orchestrator.stages.search import SearchStage
from orchestrator.stages.testing import ScoreTest
from orchestrator.stages.trials import TrialStage
from search_spaces.components import complete
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.corpus.document import SPLITS
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.settings import Params

_SHARES = {"late": 0.75, "early": 0.35}  # of the training documents, assumed until the sweep has run
_PRUNED = 0.8  # of a search's steps are left after ASHA
_TRIAL_SECONDS = 0.5  # to build a model and store it
_RANKING_PASSES = 6
_BYTES_A_WORD = 15  # of a prepared corpus


@dataclass(frozen=True)
class Cost:
    seconds: float  # of one worker
    gpus: float = 0  # that the worker holds
    disk: float = 0  # bytes, once the stage is done


def estimate(stage: Stage, study: Study, spaces: dict[str, Space], sizes: Sizes) -> Cost:
    """The cost of running `stage` from nothing."""

    def applying(system: str, documents: float) -> Cost:
        space, gpus = spaces[system], study.resources_of(system).gpus_per_worker
        return Cost(documents * speed(space.model, _first_trial(space), sizes, gpus > 0).predict / 1000, gpus)

    match stage:
        case Prepare() | Perturb():
            splits = [stage.split] if isinstance(stage, Perturb) else SPLITS
            documents = sum(getattr(sizes, split) for split in splits)
            return Cost(documents * preparing(sizes) / 1000, disk=documents * sizes.words * _BYTES_A_WORD)
        case TrialStage():
            return _training(stage, study, sizes)
        case SummarizeFolds():
            return applying("late", sizes.train)
        case Perturbations():
            return applying(stage.system, len(PERTURBATIONS) * sizes.validation * study.seeds)
        case RankSummaries():
            return applying(stage.system, _RANKING_PASSES * min(stage.settings.documents, sizes.validation))
        case ScoreTest():
            costs = [applying(name, sizes.test * study.seeds) for name in study.trained()]
            return Cost(sum(cost.seconds for cost in costs), max(cost.gpus for cost in costs))
    return Cost(15 if stage.kind is Kind.REPORT else 2)


def _training(stage: TrialStage, study: Study, sizes: Sizes) -> Cost:
    system, gpus = study.trained()[stage.system], study.resources_of(stage.system).gpus_per_worker
    documents = min(sizes.train * _SHARES.get(stage.system, 1), system.documents or math.inf)
    validation, trials = sizes.validation, stage.count
    params, kept, finished = _first_trial(stage.space), trials, 1.0
    if isinstance(stage, SearchStage):
        search, kept = stage.settings, len(stage.space.cells)
        documents = min(documents, search.documents or math.inf)
        validation = min(validation, search.validation_documents or validation)
        params |= search.params
        if search.pruning and kept == 1 and trials > 2 and _rounds(params) > search.grace:
            finished = _PRUNED
    elif isinstance(stage, TrainFolds):
        documents, validation = documents * (1 - 1 / trials), min(validation, 500)

    each = speed(stage.space.model, params, sizes, gpus > 0)
    seen = params["steps"] * params["batch_size"] if params["steps"] else documents * params["epochs"]
    seen += documents * params["pretrain_epochs"]
    validating = validation * each.predict + _calibrating(stage, study, sizes, validation, each)
    trial = (seen * each.train + _rounds(params) * validating) / 1000
    weights = 4e6 * million_weights(params, with_embeddings=True)
    return Cost(trials * (finished * trial + _TRIAL_SECONDS), gpus, disk=weights * (kept + 1))


def _calibrating(stage: TrialStage, study: Study, sizes: Sizes, validation: int, each: Speed) -> float:
    """Milliseconds a round, to choose a model's length or its decoder in a few passes over a sample."""
    if stage.space.model == "coverage":
        return 2.3 * each.predict * min(validation, 1e6 / sizes.words)
    if stage.system in study.classifiers() or study.words or not study.has_auto_length:
        return 0
    return 3.3 * each.predict * min(validation, 256, max(48, 8192 / sizes.sentences.mean()))


def _first_trial(space: Space) -> Params:
    drawn = space.draw(lambda _, given: given.start if given.has_start else given.values[0])
    return complete(space.model, drawn)[0]


def _rounds(params: Params) -> int:
    return params["validations"] or params.get("epochs", 1)
