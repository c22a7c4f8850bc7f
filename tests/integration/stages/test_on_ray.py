"""One study as a user runs it: through the command line, on Ray, with MLflow and the report."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import yaml
from rouge_score.rouge_scorer import RougeScorer

import leadsum
from tests.integration.stages.material import SMALL, computed, read_lines, trials_of

COMMAND = ["run", "my study.yaml", "--data", "my data", "--out", "my runs/first try"]
WITHOUT_RAY = "import sys; sys.modules['ray'] = None; from leadsum.cli import main; main()"


def leadsum_command(arguments, cwd, program=("-m", "leadsum"), **options):
    environment = {n: v for n, v in os.environ.items() if n not in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI")}
    command = [sys.executable, *program, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def study(tmp_path_factory, corpus):
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(corpus, home / "my data")
    (home / "my study.yaml").write_text(yaml.safe_dump(SMALL))
    printed = leadsum_command(COMMAND, home, timeout=900)
    out = home / "my runs/first try"
    return home, out, json.loads((out / "results.json").read_text()), printed


def test_results_have_the_documented_fields(study):
    _, out, results, _ = study
    assert results["format"] == 1
    assert results["data"]["synthetic"] is False
    assert results["data"]["documents"] == {"train": 96, "validation": 40, "test": 40}
    assert None not in [
        results["chosen"][n] for n in ("beta", "late_threshold", "threshold", "removal", "cutoff")
    ]
    usable = {n: s["validation"]["mean"] for n, s in results["systems"].items() if "oracle" not in n}
    assert usable[results["recommended"]] == max(usable.values())
    assert usable.keys() >= {
        "lead",
        "random",
        "banditsum",
        "late",
        "lead_classify_sum",
        "lead_classify_sum_thesis",
    }
    assert {path.name for path in (out / "models").iterdir()} == usable.keys()
    assert results["stages"]["search/banditsum_kl"] | {"seconds": 0} == {
        "trials": 3, "failed": 0, "seconds": 0, "cached": False,
    }  # fmt: skip
    assert (out / "report.html").stat().st_size > 10_000


def test_every_test_score_equals_rouge_score_on_the_predictions(study):
    _, out, results, _ = study
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
    references = ["\n".join(line["summary"]) for line in read_lines(out / "references.jsonl")]
    for name, system in results["systems"].items():
        summaries = ["\n".join(line["summary"]) for line in read_lines(out / f"predictions/{name}.jsonl")]
        scores = [scorer.score(*pair) for pair in zip(references, summaries, strict=True)]
        for metric in scores[0]:
            expected = 100 * np.mean([score[metric].fmeasure for score in scores])
            assert system["test"][metric] == pytest.approx(expected, abs=1e-6), (name, metric)


def test_each_saved_model_gives_its_predictions(study, corpus):
    _, out, _, _ = study
    for model in (out / "models").iterdir():
        records = [summary.record() for summary in leadsum.summarize(model, corpus / "test.jsonl")]
        assert records == read_lines(out / f"predictions/{model.name}.jsonl"), model.name
    assert {file.suffix or file.name for file in (out / "models").rglob("*") if file.is_file()} == {
        "MLmodel",
        ".json",
        ".md",
        ".safetensors",
    }


def test_the_table_goes_to_standard_output_and_progress_to_standard_error(study):
    _, _, results, printed = study
    assert f"{results['systems']['lead_classify_sum']['test']['mean']:.2f}" in printed.stdout
    assert "trial" not in printed.stdout
    assert "search/banditsum_kl: trial 3 of 3" in printed.stderr
    own = ("Study", "Prepared", "Documents", "Starting Ray", *results["stages"])
    assert [line for line in printed.stderr.splitlines() if not line.startswith(own)] == []


def test_mlflow_has_a_run_for_the_study_each_stage_and_each_trial(study):
    from mlflow import MlflowClient

    home, out, results, _ = study
    assert sorted(home.rglob("*.db")) == [out / "mlflow.db", out / "optuna.db"]
    client = MlflowClient(f"sqlite:///{out}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("small").experiment_id])
    trials = sum(stage["trials"] for stage in results["stages"].values())
    kinds = Counter(run.data.tags["kind"] for run in runs)
    assert kinds == {"study": 1, "stage": len(results["stages"]), "trial": trials}
    assert {run.info.status for run in runs if run.data.tags.get("state") != "pruned"} == {"FINISHED"}
    by_name = {run.info.run_name: run for run in runs}
    parent, first = by_name["small"], by_name["#0 banditsum_kl (search)"]
    for name in ("beta", "threshold", "removal", "cutoff"):
        assert float(parent.data.params[name]) == results["chosen"][name]
    assert first.data.params["beta"] == "0.0095"
    assert first.data.tags["mlflow.parentRunId"] == by_name["search/banditsum_kl"].info.run_id
    assert first.data.tags["data.fingerprint.train"] == results["data"]["fingerprints"]["train"]
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(parent.info.run_id)]
    assert "small" in [model.name for model in client.search_registered_models()]


def test_tune_s_own_analysis_has_each_trial_s_parameters_and_metrics(study):
    from ray.tune import ExperimentAnalysis

    _, out, _, _ = study
    (experiment,) = (out / "tune").iterdir()
    analysis = ExperimentAnalysis(experiment)
    by_name = {str(trial): trial for trial in analysis.trials}
    for trial in trials_of(out, "search/banditsum_kl"):
        found = by_name[f"search/banditsum_kl/{trial['number']}"]
        assert found.config.items() >= trial["params"].items()
        assert found.last_result.items() >= trial["history"][-1].items()
        curve = analysis.trial_dataframes[found.trial_id].query("not pruned")["score"]
        assert list(curve) == [metrics["score"] for metrics in trial["history"]]


def test_the_same_command_again_trains_nothing_and_needs_no_ray(study):
    home, _, results, _ = study
    again = json.loads(leadsum_command([*COMMAND, "--json"], home, ("-c", WITHOUT_RAY)).stdout)
    assert computed(again) == set()
    assert again["systems"] == results["systems"]
    status = leadsum.status(home / "my runs/first try")
    assert (status["state"], {stage["state"] for stage in status["stages"].values()}) == (
        "finished",
        {"done"},
    )


def test_an_ordinary_article_is_summarised_without_ray(study):
    home, *_ = study
    article = (
        "The river rose overnight. Dr. Vale said it was rare. Two roads closed. Rain is due. Shops shut."
    )
    arguments = ["summarize", "my runs/first try/models/lead_classify_sum", "--json"]
    summary = json.loads(leadsum_command(arguments, home, ("-c", WITHOUT_RAY), input=article).stdout)
    assert len(summary["summary"]) == 3
    assert all(sentence in article for sentence in summary["summary"])
    assert summary["route"] in ("lead", "late")
