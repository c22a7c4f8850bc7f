"""What a trial is scored by, and the metrics that go on its curves."""

from collections.abc import Callable

import numpy as np

from orchestrator.jobs.data import Side, on_side
from trainables.classifiers.routing import cross_fitted_routes
from trainables.corpus.labels import trim
from trainables.corpus.store import Split
from trainables.rouge.scores import Scores
from trainables.settings import Params
from trainables.training.outputs import Outputs

Objective = Callable[[Outputs], dict[str, float]]


def rouge_objective(validation: Split, side: Side | None) -> Objective:
    """A specialist summarises every document, but is chosen on those of its side."""
    judged = on_side(validation.proportion, side) if side else np.ones(len(validation), bool)
    return lambda outputs: _metrics(outputs.scores[judged], validation.lead[judged])


def routing_objective(validation: Split, late: Scores, params: Params) -> Objective:
    """The ROUGE of what the classifier routes. Accuracy would only reward removing the hard cases."""

    def objective(outputs: Outputs) -> dict[str, float]:
        routes = cross_fitted_routes(outputs.probability, validation.lead.mean - late.mean)
        metrics = _metrics(validation.lead.where(routes, late), validation.lead)
        labels, _ = labels_of(validation, late, params)
        return metrics | {"to_lead": 100 * float(routes.mean())} | classification(outputs.probability, labels)

    return objective


def labels_of(split: Split, late: Scores | None, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """Whether the lead is the right route, by a classifier's own target; and the mask of its D_x."""
    if params["target"] == "gain":
        assert late is not None
        return split.lead.mean > late.mean, np.ones(len(split), bool)
    kept = trim(split.proportion, params["threshold"], params["removal"], params["trimming"])
    return split.proportion >= params["threshold"], kept


def classification(probability: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Accuracy at 0.5 and the majority class's, in percent; the AUC where both classes occur."""
    if not len(labels):
        return {}
    metrics = {
        "accuracy": 100 * float(np.mean((probability >= 0.5) == labels)),
        "majority": 100 * float(max(labels.mean(), 1 - labels.mean())),
    }
    if labels.any() and not labels.all():
        negatives = np.sort(probability[~labels])
        below = sum(np.searchsorted(negatives, probability[labels], end) for end in ("left", "right"))
        metrics["auc"] = float(np.mean(below) / 2 / len(negatives))
    return metrics


def _metrics(scores: Scores, lead: Scores) -> dict[str, float]:
    summary = scores.summary()
    del summary["documents"]
    score = summary.pop("mean")
    return {"score": score, "gain": score - float(lead.mean.mean()), **summary}
