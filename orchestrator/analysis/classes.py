"""Classifiers whose training documents were all of one class."""

from dataclasses import replace

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.jobs.objectives import labels_of
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import classifiers


def one_class_warnings(outputs: StudyOutputs) -> dict[str, str]:
    """A sentence on each such classifier, by its label."""
    warnings = {}
    for label in classifiers(outputs.context):
        labels = _training_labels(outputs, label)
        if labels.all() or not labels.any():
            right = "all" if labels.any() else "none"
            warnings[label] = (
                f"The classifier {label} saw only one class: the lead is the right route for {right} of its "
                f"training documents ({len(labels):,}). It cannot have learnt to route, whatever its "
                "accuracy."
            )
    return warnings


def _training_labels(outputs: StudyOutputs, label: str) -> np.ndarray:
    """Whether the lead is the right route, for each document that the classifier learnt from."""
    context = outputs.context
    search, kept = classifiers(context)[label]
    settings, train = outputs.study.trained()[search], outputs.split("train")
    limits = [settings.documents]
    if outputs.classifier_stage(label) is Kind.SEARCH:
        limits.append(settings.search.documents)
    rows = replace(context.data("train"), documents=min(filter(None, limits), default=None)).rows(train)
    if kept.params["target"] == "gain":
        return (train.lead.mean > _out_of_fold(outputs))[rows]
    labels, is_kept = labels_of(train.take(rows), None, kept.params)
    return labels[is_kept]


def _out_of_fold(outputs: StudyOutputs) -> np.ndarray:
    """The late specialist's score on each training document, by the model that had not seen it."""
    done, scores = outputs.context.manifest(Kind.SUMMARIZE_FOLDS), np.empty(len(outputs.split("train")))
    folds = done.result["labels"]
    for fold, name in enumerate(folds[: len(scores)]):
        scores[fold :: len(folds)] = outputs.context.outputs(f"{done.folder}/{name}.safetensors").scores.mean
    return scores
