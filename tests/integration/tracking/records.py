"""Writing a study's runs, and reading back what MLflow holds."""

from orchestrator.tracking.mlflow.tracker import Run, Tracker

STUDY = Run(key="study", name="demo")


def tracking(storage, uri=None, study_id="one", experiment="demo"):
    return Tracker(storage, study_id=study_id, experiment=experiment, uri=uri)


def trial(epochs, **fields):
    metrics = [("rouge", step, step / 10) for step in range(epochs)]
    return Run(**{"key": "trial", "name": "trial 0", "parent": "study", "metrics": metrics} | fields)


def stored(client, experiment="demo"):
    """The experiment's runs by key; no key may have two."""
    found = client.get_experiment_by_name(experiment)
    runs = client.search_runs([found.experiment_id]) if found else []
    by_key = {run.data.tags["leadsum.key"]: run for run in runs}
    assert len(by_key) == len(runs)
    return by_key


def steps(client, run):
    return sorted(point.step for point in client.get_metric_history(run.info.run_id, "rouge"))
