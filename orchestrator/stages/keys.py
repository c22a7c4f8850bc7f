"""The form in which each input enters a stage's key.

A key names a stage's folder, so whatever changes one of these forms retrains every stored study. The words
in quotes are therefore fixed for good, whatever the attributes come to be called. A new input must leave
the form as it is when it is not in use. Paths, addresses and resources never enter, so that a study can move.
"""

from orchestrator.stages.context import TrainedModel
from orchestrator.stages.jobs import DataRef, InferenceSpec, Task
from orchestrator.storage.manifests import ArtifactRef

Key = dict[str, object]


def artifact_key(artifact: ArtifactRef) -> Key:
    return {"digest": artifact.digest}


def data_key(data: DataRef) -> Key:
    return _without_none(
        {
            "split": data.split,
            "fingerprint": data.fingerprint,
            "fold": data.fold,
            "held_out": data.held_out,
            "side": data.side,
            "documents": data.documents,
            "objective": None if data.objective.is_default else data.objective.to_array().tolist(),
        }
    )


def task_key(task: Task) -> Key:
    return _without_none(
        {
            "model": task.model,
            "train": data_key(task.train),
            "validation": data_key(task.validation),
            "side": task.side,
            "shuffled": data_key(task.shuffled) if task.shuffled else None,
            "late": artifact_key(task.late) if task.late else None,
            "out_of_fold": [artifact_key(outputs) for outputs in task.out_of_fold],
            "inputs": {role: artifact_key(model) for role, model in task.inputs.items()},
            "initial": artifact_key(task.initial) if task.initial else None,
            "plugins": task.plugins,
            "keep_first": task.keep_first,
            "auto_length": True if task.length and task.length.is_auto else None,
            "words": task.length.words if task.length else None,
            "defaults": task.changed_defaults or None,
        }
    )


def inference_key(spec: InferenceSpec) -> Key:
    return _without_none(
        {"model": artifact_key(spec.model), "data": data_key(spec.data), "pool": spec.pool, "seed": spec.seed}
    )


def model_key(model: TrainedModel) -> Key:
    return {
        "trial": model.trial,
        "score": model.score,
        "sampled": model.sampled,
        "params": model.params,
        "model": artifact_key(model.model),
        "validation": artifact_key(model.validation),
        "first_model": artifact_key(model.first_model),
    }


def _without_none(key: Key) -> Key:
    return {name: value for name, value in key.items() if value is not None}
