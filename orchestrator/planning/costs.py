"""What a stage will cost: the documents that it goes through, at the speeds that have been measured."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.jobs.ensemble import CHOICE_WORDS
from orchestrator.planning.sizes import Sizes
from orchestrator.planning.speeds import decoding, preparing
from orchestrator.planning.trial_costs import predicting, trial_cost
from orchestrator.stages.analyses import Perturbations, RankSummaries, SummarizeFolds
from orchestrator.stages.assemble import Assemble
from orchestrator.stages.base import Stage
from orchestrator.stages.ensemble import ChooseEnsemble, combinable, dearest_system
from orchestrator.stages.kinds import Kind
from orchestrator.stages.prepare import Perturb, Prepare
from orchestrator.stages.refit import Merge
from orchestrator.stages.testing import ScoreTest
from orchestrator.stages.trials import TrialStage
from search_spaces.schema import Study
from search_spaces.spaces import Space
from trainables.corpus.document import SPLITS
from trainables.corpus.perturbations import PERTURBATIONS

_RANKING_PASSES = 6
_BYTES_A_WORD = 15  # of a prepared corpus


@dataclass(frozen=True)
class Cost:
    seconds: float  # of one worker
    gpus: float = 0  # that the worker holds
    disk: float = 0  # bytes, once the stage is done


def estimate(stage: Stage, study: Study, spaces: dict[str, Space], sizes: Sizes) -> Cost:
    """The cost of running `stage` from nothing. That of a refit depends on the winner, and is left out."""

    def applying(system: str, documents: float) -> Cost:
        gpus = study.resources_of(system).gpus_per_worker
        return Cost(documents * predicting(spaces[system], sizes, gpus > 0), gpus)

    def members() -> list[float]:
        trials = {name: study.systems[name].trials or len(spaces[name].cells) for name in combinable(study)}
        each = [applying(name, 1).seconds for name, count in trials.items() for _ in range(count)]
        return each[: study.ensemble.candidates] if study.ensemble else []

    match stage:
        case Prepare():
            return _preparing(sizes, SPLITS, sizes.reading_seconds)
        case Perturb():
            return _preparing(sizes, [stage.split])
        case Merge():
            return _preparing(sizes, ["train", "validation"])
        case TrialStage():
            trial = trial_cost(stage, study, sizes)
            return Cost(stage.count * trial.expected, trial.gpus, disk=trial.model_bytes * (trial.kept + 1))
        case SummarizeFolds():
            return applying("late", sizes.train)
        case Perturbations():
            return applying(stage.system, len(PERTURBATIONS) * sizes.validation * study.seeds)
        case RankSummaries():
            return applying(stage.system, _RANKING_PASSES * min(stage.settings.documents, sizes.validation))
        case ChooseEnsemble():
            return Cost(
                ensembling(members(), sizes), study.resources_of(dearest_system(study)).gpus_per_worker
            )
        case Assemble():
            return Cost(baselines(sizes.validation, sizes))
        case ScoreTest():
            costs = [applying(name, sizes.test * study.seeds) for name in study.trained()]
            seconds = sum(cost.seconds for cost in costs) + sizes.test * sum(members())
            return Cost(seconds + baselines(sizes.test, sizes), max(cost.gpus for cost in costs))
    return Cost(reporting(study, sizes) if stage.kind is Kind.REPORT else 2)


def ensembling(candidates: Sequence[float], sizes: Sizes) -> float:
    """Seconds to choose an ensemble, from the seconds that each candidate takes over a document."""
    ensembles_tried = 3 * len(candidates)
    chosen_on = min(sizes.validation, CHOICE_WORDS / sizes.words)
    return 1 + sizes.validation * sum(candidates) + ensembles_tried * chosen_on * decoding(sizes) / 1000


def baselines(documents: int, sizes: Sizes) -> float:
    """Seconds for the leads, the random pick and the oracle."""
    return 1 + 0.5 * documents * preparing(sizes) / 1000


def reporting(study: Study, sizes: Sizes) -> float:
    """Seconds for the figures, and for `rouge-score`, whose ROUGE-L is quadratic in the summary's length."""
    systems = 4 + len(study.trained())
    return 3 + systems * (0.8 + 1e-5 * sizes.reference_words**2)


def _preparing(sizes: Sizes, splits: Sequence[str], reading: float = 0) -> Cost:
    documents = sum(getattr(sizes, split) for split in splits)
    return Cost(reading + documents * preparing(sizes) / 1000, disk=documents * sizes.words * _BYTES_A_WORD)
