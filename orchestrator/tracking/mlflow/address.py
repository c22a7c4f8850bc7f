"""Where in MLflow's UI a study's own run is."""

from urllib.parse import urlsplit

from mlflow.entities import Run as FoundRun

from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.run import KEY_TAG, STUDY_KEY, STUDY_TAG

_EXPERIMENTS_A_SEARCH = 100  # the most that Databricks takes
_CLASSIC = "workflowType=machine_learning"  # without it, the UI shows its pages for traces


def find_study_run(destination: Destination, study_id: str) -> FoundRun | None:
    """The study's own run, in whichever experiment holds it."""
    client, token = destination.client(), None
    query = f"tags.`{STUDY_TAG}` = '{study_id}' AND tags.`{KEY_TAG}` = '{STUDY_KEY}'"
    while True:
        page = client.search_experiments(max_results=_EXPERIMENTS_A_SEARCH, page_token=token)
        if page and (runs := client.search_runs([each.experiment_id for each in page], query, max_results=1)):
            return runs[0]
        if not (token := page.token):
            return None


def run_address(base: str, run: FoundRun | None) -> str:
    """The page of `run` in the UI at `base`, or the list of experiments if there is no run."""
    parts = urlsplit(base)
    base = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")
    if run is None:
        return f"{base}/#/experiments?{_CLASSIC}"
    return f"{base}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}?{_CLASSIC}"


def server_address(destination: Destination, run: FoundRun | None) -> str:
    """As `run_address`, in the UI of the tracking server itself."""
    if not destination.is_databricks:
        return run_address(destination.open(), run)
    from orchestrator.tracking.mlflow.databricks import workspace_address

    experiments = f"{workspace_address(destination.open())}/ml/experiments"
    return experiments if run is None else f"{experiments}/{run.info.experiment_id}/runs/{run.info.run_id}"
