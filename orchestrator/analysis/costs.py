"""What each system's saved model took to train and takes to run, as its trials measured it."""

from dataclasses import dataclass
from statistics import median

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.jobs.base import History
from trainables.model_folder import ENSEMBLE


@dataclass(frozen=True)
class Cost:
    """None marks a time that was not measured."""

    train_seconds: float | None
    predict_seconds: float | None  # for the whole validation split


def cost_of(outputs: StudyOutputs, system: str) -> Cost:
    """A baseline needs no training, and is never timed."""
    if system in outputs.study.summarizers():
        return _measured(outputs.history(system))
    if outputs.ensemble and system == ENSEMBLE:
        return Cost(outputs.ensemble["train_seconds"], outputs.ensemble["predict_seconds"])
    if router := outputs.assembled["routers"].get(system):
        return _routed(outputs, system, router["classifier"])
    return Cost(0.0, None)


def _measured(history: History) -> Cost:
    """The median round stands for the speed, since the first also compiles kernels and fills caches."""
    training = [metrics["train_seconds"] for metrics in history if "train_seconds" in metrics]
    predicting = [metrics["predict_seconds"] for metrics in history if "predict_seconds" in metrics]
    return Cost(sum(training) if training else None, median(predicting) if predicting else None)


def _routed(outputs: StudyOutputs, system: str, label: str) -> Cost:
    """The classifier reads every document, and the specialist those that are not sent to the lead."""
    classifier, late = _measured(outputs.classifier_history(label)), _measured(outputs.history("late"))
    to_late = 1 - float(outputs.of(system, "validation")[0].arrays["to_lead"].mean())
    training = predicting = None
    if classifier.train_seconds is not None and late.train_seconds is not None:
        training = classifier.train_seconds + late.train_seconds
    if classifier.predict_seconds is not None and late.predict_seconds is not None:
        predicting = classifier.predict_seconds + to_late * late.predict_seconds
    return Cost(training, predicting)
