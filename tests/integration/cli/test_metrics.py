"""A plug-in's metric in `evaluate` and `compare`."""

import json
import shutil
from statistics import fmean

import pytest

import leadsum
from tests.integration.cli.samples import records, write_lines

PLUGIN = """
from trainables.registry import METRICS

@METRICS.register("brevity")
def brevity(summaries, references):
    return [len(own[0]) / len(summary) for summary, own in zip(summaries, references)]
"""
SYSTEM = {"model": "banditsum", "params": {"encoder": "light", "epochs": 1, "validations": 1}}
TEST = records(6, seed=2, split="test")


def brevity(sentences):
    return pytest.approx(fmean(len(r["summary"][0]) / len("\n".join(r["article"][:sentences])) for r in TEST))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`judged` is chosen by the metric. `plain` has one sentence in a summary, and no plug-in."""
    root = tmp_path_factory.mktemp("metrics")
    (root / "mine.py").write_text(PLUGIN)
    others = records(12, split="train") + records(6, seed=1, split="validation")
    data, study = write_lines(root / "c.jsonl", others + TEST), {"name": "s", "systems": {"m": SYSTEM}}
    judged = study | {"plugins": [str(root / "mine.py")], "objective": "brevity"}
    leadsum.run(judged, data=data, out=root / "judged", in_process=True)
    leadsum.run(study, data=data, sentences=1, out=root / "plain", in_process=True)
    return root


def test_a_plug_in_scores_models_and_files(root, command):
    arguments = ["evaluate", "lead", "--data", root / "c.jsonl", "--plugin", root / "mine.py"]
    scores = json.loads(command(*arguments, "--json"))
    assert scores["brevity"] == brevity(3)
    assert f"{scores['brevity']:.4f}" in command(*arguments)
    files = {
        "predictions": root / "plain/predictions/lead.jsonl",
        "references": root / "plain/references.jsonl",
    }
    assert leadsum.evaluate(**files, plugins=[root / "mine.py"])["brevity"] == brevity(1)


def test_a_study_s_model_is_scored_by_its_metric_and_its_mean_stays_rouge(root):
    scores = leadsum.evaluate(root / "judged/models/lead", data=root / "c.jsonl")
    assert scores["brevity"] == brevity(3)
    assert scores["mean"] == pytest.approx(fmean(scores[name] for name in ("rouge1", "rouge2", "rougeLsum")))


def test_stored_values_are_compared_with_no_code_run(root, monkeypatch):
    monkeypatch.setattr("trainables.metrics.Metric.score", None)
    result = leadsum.compare(root / "judged/models/lead", root / "judged/models/m")
    assert (result["objective"]["name"], result["metrics"]) == ("brevity", ["brevity"])
    assert result["systems"][0]["scores"]["mean"] == brevity(3)


def test_a_metric_of_one_study_scores_the_others_too(root, command):
    sides = [root / "judged/models/lead", root / "plain/models/lead"]
    assert leadsum.compare(*sides)["objective"]["name"] == "mean ROUGE"
    result = leadsum.compare(*sides, objective="brevity")
    assert [side["scores"]["mean"] for side in result["systems"]] == [brevity(3), brevity(1)]
    printed = command("compare", *sides, "--objective", "brevity")
    assert f"{result['comparisons'][0]['difference']:+.4f}" in printed


def test_a_stranger_s_metric_is_not_run(root, tmp_path, monkeypatch):
    monkeypatch.delenv("LEADSUM_TRUST_PLUGINS", raising=False)
    study = shutil.copytree(root / "judged", tmp_path / "judged")
    (source,) = study.glob("stages/metrics/brevity/*/plugins/mine.py")
    source.write_text(PLUGIN.replace("len(own[0])", "len(own[-1])"))
    result = leadsum.compare(study / "models/lead", root / "plain/models/lead")
    assert result["metrics"] == []
    assert "LEADSUM_TRUST_PLUGINS" in result["warnings"][0]
