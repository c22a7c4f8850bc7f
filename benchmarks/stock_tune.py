"""The peers of `trial_cost`. Takes MODE TRIALS CORPUS FOLDER, and prints when each trial ended."""

import json
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from orchestrator.stages.jobs import DataRef, WorkerContext
from orchestrator.storage import open_storage
from search_spaces.schema import Resources


def train(lr: float, folder: str) -> dict[str, float]:
    from benchmarks.trial_cost import PARAMS
    from orchestrator.stages.training import Task, TrainingJob

    train, validation = (
        DataRef(location="corpus", split=split, fingerprint="") for split in ("train", "validation")
    )
    job = TrainingJob(
        context=WorkerContext(storage=open_storage(folder)),
        stage="",
        number=0,
        location=f"trials/{uuid.uuid4()}",
        resources=Resources(),
        task=Task(model="banditsum", train=train, validation=validation),
        params=PARAMS | {"lr": lr},
        seed=0,
    )
    (report,) = job.run()
    if report.error:
        raise RuntimeError(report.trace)
    return report.history[-1]


def with_optuna(trials: int, folder: str) -> list[float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    ends, study = list[float](), optuna.create_study(direction="maximize")
    study.optimize(
        lambda trial: train(trial.suggest_float("lr", 1e-4, 1e-2, log=True), folder)["score"],
        trials,
        callbacks=[lambda *_: ends.append(time.time())],
    )
    return ends


def with_tune(trials: int, folder: str, reuse: bool) -> list[float]:
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    class Clock(tune.Callback):
        def __init__(self) -> None:
            self.ends: list[float] = []

        def on_trial_complete(self, *_: Any, **__: Any) -> None:
            self.ends.append(time.time())

    ray.init("local", include_dashboard=False, log_to_driver=False, logging_level="ERROR")
    callbacks = [
        MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="stock"),
        clock := Clock(),
    ]
    search = tune.TuneConfig("max", "score", OptunaSearch(), num_samples=trials, reuse_actors=reuse)
    results = tune.Tuner(
        lambda config: train(config["lr"], folder),
        param_space={"lr": tune.loguniform(1e-4, 1e-2)},
        tune_config=search,
        run_config=tune.RunConfig(storage_path=folder, callbacks=callbacks, verbose=0),
    ).fit()
    if results.errors:
        raise results.errors[0]
    return clock.ends


if __name__ == "__main__":
    import logging

    import optuna

    optuna.logging.set_verbosity(logging.WARNING)
    logging.disable(logging.INFO)
    mode, count, corpus, folder = sys.argv[1:]
    Path(folder, "corpus").symlink_to(corpus)
    arguments = (int(count), folder)
    print(json.dumps(with_optuna(*arguments) if mode == "optuna" else with_tune(*arguments, mode == "reuse")))
