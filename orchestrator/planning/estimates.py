"""What a stage will cost, from the time that a document has been measured to take."""

import math
import re
from dataclasses import dataclass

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
from trainables.settings import Params

# Milliseconds of one core to train on a news article of 30 sentences.
_ENCODERS = {"light": 0.55, "bilstm": 45.0}
_MODELS = {"banditsum": 0.25, "subset_ranker": 1.6, "bertsum": 3.0, "summary_ranker": 3.5, "matchsum": 4.0}
_WORD_TERMS = 2.0
_PER_MILLION_WEIGHTS = 35.0  # of a transformer, outside its embeddings
_PREPARE = 0.95
# Not measured: how much faster than one core a current GPU is assumed to be, and the least that a step takes.
_GPU_SPEEDUP = {"light": 1, "bilstm": 30, "transformer": 500}
_GPU_STEP = 15.0
_INFERENCE = 0.4  # of the cost of training
_LATE_SHARE = 0.6
_PRUNED = 0.8  # of a search's steps are left after ASHA


@dataclass(frozen=True)
class Sizes:
    train: int
    validation: int
    test: int
    sentences: float  # a document


@dataclass(frozen=True)
class Cost:
    seconds: float  # of one worker
    gpus: float = 0  # that the worker holds
    disk: float = 0  # bytes, once the stage is done


def estimate(stage: Stage, study: Study, spaces: dict[str, Space], sizes: Sizes) -> Cost:
    def applying(system: str, documents: float) -> Cost:
        gpus, params = study.resources_of(system).gpus_per_worker, _first_trial(spaces[system])
        return Cost(documents * _INFERENCE * _seconds(spaces[system].model, params, sizes, gpus > 0), gpus)

    match stage:
        case Prepare() | Perturb():
            splits = [stage.split] if isinstance(stage, Perturb) else ["train", "validation", "test"]
            documents = sum(getattr(sizes, split) for split in splits) * sizes.sentences / 30
            return Cost(documents * _PREPARE / 1000, disk=documents * 9000)
        case TrialStage():
            return _training(stage, study, sizes)
        case SummarizeFolds():
            return applying("late", sizes.train)
        case Perturbations():
            return applying(stage.system, 5 * sizes.validation * study.seeds)
        case RankSummaries():
            return applying(stage.system, 6 * min(stage.settings.documents, sizes.validation))
        case ScoreTest():
            costs = [applying(name, sizes.test * study.seeds) for name in study.trained()]
            return Cost(sum(cost.seconds for cost in costs), max(cost.gpus for cost in costs))
    return Cost(15 if stage.kind is Kind.REPORT else 2)


def _training(stage: TrialStage, study: Study, sizes: Sizes) -> Cost:
    system, gpus = study.trained()[stage.system], study.resources_of(stage.system).gpus_per_worker
    share = {"late": _LATE_SHARE, "early": 1 - _LATE_SHARE}.get(stage.system, 1)
    documents, validation, trials = (
        min(sizes.train * share, system.documents or math.inf),
        sizes.validation,
        stage.count,
    )
    params, kept, pruned = _first_trial(stage.space), stage.count, 1.0
    if isinstance(stage, SearchStage):
        search, kept = stage.settings, len(stage.space.cells)
        documents = min(documents, search.documents or math.inf)
        validation = min(validation, search.validation_documents or validation)
        params |= search.params
        pruned = (
            _PRUNED if search.pruning and kept == 1 and trials > 2 and _rounds(params) > search.grace else 1
        )
    elif isinstance(stage, TrainFolds):
        documents, validation = documents * (1 - 1 / trials), min(validation, 500)
    seen = params["steps"] * params["batch_size"] if params["steps"] else documents * params["epochs"]
    seen += documents * params["pretrain_epochs"] + _rounds(params) * validation * _INFERENCE
    seconds = seen * _seconds(stage.space.model, params, sizes, gpus > 0) * trials * pruned
    return Cost(
        seconds + 0.5 * trials, gpus, disk=4e6 * _million_weights(params, with_embeddings=True) * (kept + 1)
    )


def _first_trial(space: Space) -> Params:
    return complete(
        space.model, space.draw(lambda _, given: given.start if given.has_start else given.values[0])
    )[0]


def _rounds(params: Params) -> int:
    return params["validations"] or params.get("epochs", 1)


def _seconds(model: str, params: Params, sizes: Sizes, on_gpu: bool) -> float:
    """To train on one document."""
    encoder, length = params["encoder"], sizes.sentences / 30
    cost = _ENCODERS.get(encoder, 1.0) * length * (params.get("units", 200) / 200) ** 1.5
    if encoder == "transformer":
        read = min(length, params["window"] / 900) if params["overflow"] == "truncate" else length
        cost = (
            _PER_MILLION_WEIGHTS * (_million_weights(params) + 0.6) * read * (0.15 if params["frozen"] else 1)
        )
    cost *= 3.5 if model == "matchsum" else 1  # it encodes 20 candidates besides the document
    if on_gpu:
        cost = max(cost / _GPU_SPEEDUP.get(encoder, 1), _GPU_STEP / params["batch_size"])
    return (cost + length * (_MODELS.get(model, 0.1) + _WORD_TERMS * params.get("word_terms", 0))) / 1000


def _million_weights(params: Params, with_embeddings: bool = False) -> float:
    """A pretrained model's size is read from its name, or else taken to be BERT-base's."""
    if params["encoder"] != "transformer":
        return 12 if params["encoder"] == "bilstm" else 1
    layers, width = 12, 768
    if small := re.search(r"L-(\d+)_H-(\d+)", params["pretrained"]):
        layers, width = int(small[1]), int(small[2])
    elif mini := re.search(r"MiniLM-L(\d+)", params["pretrained"]):
        layers, width = int(mini[1]), 384
    return (12 * layers * width**2 + 30_000 * width * with_embeddings) / 1e6
