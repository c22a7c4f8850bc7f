"""A job as Tune shows it: its config and its name. The key `leadsum` holds all that is not a parameter."""

from typing import Any

from ray import tune

from orchestrator.execution.ray.placement import NO_ROOM, bundle, on_this_node
from orchestrator.jobs.base import Job
from search_spaces.schema import Resources

Config = dict[str, Any]

# Tune keeps one idle actor for reuse until a trial asks for other resources. This trial asks for none.
RELEASE: Config = {"leadsum": {"stage": "release_idle_worker"}}


def config_of(job: Job) -> Config:
    resources = job.resources.model_dump(exclude={"max_workers"})
    about = {"stage": job.stage, "number": job.number, "resources": resources}
    return {**getattr(job, "params", {}), "leadsum": about}


def request_of(config: Config) -> tune.PlacementGroupFactory:
    wanted = NO_ROOM if config == RELEASE else bundle(Resources(**config["leadsum"]["resources"]))
    if wanted is NO_ROOM:
        return tune.PlacementGroupFactory([wanted], bundle_label_selector=[on_this_node()])
    return tune.PlacementGroupFactory([wanted])


def trial_name(trial: Any) -> str:
    about = trial.config["leadsum"]
    return f"{about['stage']}/{about['number']}" if "number" in about else about["stage"]


def trial_folder(trial: Any) -> str:
    return f"{trial_name(trial).replace('/', '-')}-{trial.trial_id}"
