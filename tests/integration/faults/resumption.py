"""What must hold of a study that has finished, whatever happened on the way."""

import collections
import json
import re

from tests.integration.faults.studies import STEPS, TRIALS

_OWN_LINE = re.compile(
    r"Study |Prepared |Documents: |Starting Ray|Joining Ray|Waiting for |Stopped\. |Warning: "
    r"|[\w/]+: (started|done|trial)"
)


def noise(stderr):
    return [line for line in stderr.splitlines() if not _OWN_LINE.match(line)]


class Snapshot:
    """What a dead driver left: none of it may be trained, or proposed, again."""

    def __init__(self, study):
        self._study, self._seen = study, len(study.steps())
        self._reached, self._sampled = collections.Counter(), {}
        for name in study.storage.list("stages"):
            if found := re.fullmatch(r"stages/(.+)/\w+/ledger/(\d+)-(\w+)\.json", name):
                trial = found[1], int(found[2])
                self._sampled[trial] = study.storage.read_json(name)["trial"]["sampled"]
                self._reached[trial] = max(self._reached[trial], STEPS * (found[3] == "ended"))
            elif found := re.fullmatch(r"stages/(.+)/\w+/trials/(\d+)/checkpoints/\d+/state\.json", name):
                trial, text = (found[1], int(found[2])), study.storage.read(name)
                step = json.loads(text)["history"][-1]["step"] if text.rstrip().endswith(b"}") else 0
                self._reached[trial] = max(self._reached[trial], step)

    def check(self):
        for event in self._study.steps()[self._seen :]:
            assert event["step"] >= self._reached[event["stage"], event["trial"]], event
        for (stage, number), sampled in self._sampled.items():
            assert self._study.trials(stage)[number]["sampled"] == sampled


def check_finished(study, tracking_uri=None, trials=TRIALS):
    stages = study.storage.read_json("results.json")["stages"]
    assert {name: stage["trials"] for name, stage in stages.items() if stage["trials"]} == trials
    assert not any(stage["failed"] for stage in stages.values())
    assert study.state == "finished"
    assert not [name for name in study.storage.list("stages") if "/checkpoints/" in name]
    client, runs = tracked(study, tracking_uri)
    wanted = ["small", *stages, *(f"{stage}/{n}" for stage, count in trials.items() for n in range(count))]
    assert sorted(map(path_of, runs)) == sorted(wanted)
    assert {run.info.status for run in runs if run.data.tags.get("state") != "pruned"} == {"FINISHED"}
    by_name = {path_of(run): run.info.run_id for run in runs}
    for stage in trials:
        for trial in study.trials(stage):
            points = client.get_metric_history(by_name[f"{stage}/{trial['number']}"], "score")
            curve = [(figures["step"], figures["score"]) for figures in trial["history"]]
            assert sorted((point.step, point.value) for point in points) == curve
    check_optuna(study, [stage for stage in trials if stage.startswith("search/")])


def check_optuna(study, searches):
    """Optuna's own API finds each search's trials as its ledger has them."""
    import optuna

    url = f"sqlite:///{study.storage.fetch('optuna.db')}"
    assert sorted(optuna.get_all_study_names(url)) == sorted(searches)
    for stage in searches:
        found = optuna.load_study(study_name=stage, storage=url).trials
        for copy, trial in zip(found, study.trials(stage), strict=True):
            scores = [metrics["score"] for metrics in trial["history"]]
            assert (copy.number, copy.params) == (trial["number"], trial["sampled"])
            assert trial["state"].upper().startswith(copy.state.name)
            assert copy.intermediate_values == dict(enumerate(scores, 1))
            assert copy.value == (None if trial["error"] else max(scores))


def path_of(run):
    tags = run.data.tags
    if tags.get("kind") == "trial":
        return f"{tags['stage']}/{tags['leadsum.key'].rpartition('/')[2]}"
    return run.info.run_name


def tracked(study, tracking_uri=None):
    from orchestrator.tracking.mlflow.destination import configure_mlflow

    configure_mlflow()
    from mlflow import MlflowClient

    uri = tracking_uri or f"sqlite:///{study.storage.path('mlflow.db')}"
    client, name = MlflowClient(uri, uri), study.storage.read_json("study.json")["id"]
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client, client.search_runs(experiments, f"tags.`leadsum.study` = '{name}'")
