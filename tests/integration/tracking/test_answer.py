"""What the runs of a finished study say."""

from copy import deepcopy

import pytest

import leadsum
from orchestrator.storage.study_folder import open_study
from orchestrator.study.stored import stored_context
from orchestrator.tracking.mlflow.logger import answer_params, answer_text, best_with_threshold
from tests import CHECKOUT
from tests.integration.tracking.studies import TINY, best_trial_with_threshold, results_of, runs_of, trials_of


def test_a_winner_without_a_threshold_points_to_the_best_trial_with_one(finished_folder):
    results, best = results_of(finished_folder), best_trial_with_threshold(finished_folder)
    results["chosen"] |= {"threshold": None, "removal": None, "target": "gain"}
    runner_up = best_with_threshold(stored_context(*open_study(finished_folder)))
    params, text = answer_params(results, runner_up), answer_text(results, runner_up)
    for name in ("threshold", "removal"):
        assert params[name].startswith(f"not used ({best['sampled'][name]:.4g} ")
        assert params[f"best_with_threshold.{name}"] == best["sampled"][name]
    assert "not used" not in text
    assert (
        f"#{best['number']} of `search/classifier`, with **T = {best['sampled']['threshold']:.4g}**" in text
    )


def test_a_study_that_chose_nothing_still_names_all_four(finished_folder):
    results = results_of(finished_folder)
    results["chosen"] = dict.fromkeys(results["chosen"])
    params = answer_params(results, None)
    assert {params[name] for name in ("beta", "threshold", "removal", "cutoff")} == {"not used"}
    assert answer_text(results, None).startswith("The recommended model is")


def test_the_description_opens_with_what_auto_chose_and_compares_with_the_best_lead(finished_folder):
    results = results_of(finished_folder) | {"recommended": "kl", "lead_k": 5}
    results["systems"]["lead_k"]["test"]["mean"] = 12.345678
    text = answer_text(results, None, [{"topic": "Length", "choice": "1 sentence", "reason": ""}])
    assert text.startswith("**`auto` chose `kl`**")
    assert "where the best lead, Lead-5, has 12.35." in text
    assert "- Length: 1 sentence" in text


def test_a_stage_lasts_as_long_as_its_trials_and_a_pruned_trial_says_so(finished_folder):
    runs = {run.info.run_name: run.info for run in runs_of(finished_folder)[1].values()}
    assert [name for name, info in runs.items() if info.end_time < info.start_time] == []
    trials = trials_of(finished_folder, "search/kl")
    assert runs["search/kl"].end_time == pytest.approx(1000 * trials[-1]["ended"], abs=500)
    assert {trial["state"] for trial in trials} == {"complete", "pruned"}
    for trial in trials:
        if trial["state"] == "pruned":
            assert runs[f"#{trial['number']} pruned kl (search)"].status == "KILLED"
        else:
            assert runs[f"#{trial['number']} kl (search)"].status == "FINISHED"


def test_each_model_has_its_own_scores(finished_folder):
    (client, runs), results = runs_of(finished_folder), results_of(finished_folder)
    models = client.search_logged_models([runs["study"].info.experiment_id])
    assert {model.name for model in models} == {results["recommended"], "lead_classify_sum"}
    for model in models:
        scores = {metric.key: metric.value for metric in model.metrics}
        for split in ("validation", "test"):
            assert scores[f"{split}/mean"] == results["systems"][model.name][split]["mean"]


@pytest.mark.slow
def test_a_study_keeps_its_run_until_its_answer_changes(copied):
    first = runs_of(copied)[1]["study"].info
    leadsum.run(TINY, out=copied, in_process=True)
    again = runs_of(copied)[1]["study"].info
    assert (again.run_id, again.end_time) == (first.run_id, first.end_time)

    changed = deepcopy(TINY)
    changed["systems"]["kl"]["params"]["beta"] = 0.5
    results = leadsum.run(changed, out=copied, in_process=True)
    client, runs = runs_of(copied)
    study = runs["study"]
    assert study.data.params["beta"] == "0.5"
    assert "β = 0.5," in study.data.tags["mlflow.note.content"]
    below = [
        r.info.run_name for r in runs.values() if r.data.tags.get("mlflow.parentRunId") == study.info.run_id
    ]
    assert sorted(below) == sorted([*results["stages"], "superseded: tiny"])
    assert {file.path for file in client.list_artifacts(study.info.run_id)} >= {"report.html", "results.json"}


@pytest.mark.slow
def test_a_study_with_accents_in_its_names_registers_its_model(tmp_path, monkeypatch):
    study = CHECKOUT / "tests/cases/accented-name.yaml"
    results = leadsum.run(study, out=tmp_path / "café-新闻.v2", settings={"data.limit": 200}, in_process=True)
    assert results["recommended"] == "modèle.1"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/café-新闻.v2/mlflow.db")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert leadsum.load_model("models:/café-新闻.v2/1").summarize("It rained. It stopped.", 1).indices
