"""Studies with a plug-in's metric, on a corpus where it and ROUGE want different sentences.

Three of the first five sentences start with "Notably", and the metric is the F1 of a summary against those.
Three later ones start with "Crucially", and they are the reference.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from mlflow import MlflowClient
from scipy import stats

import leadsum
from leadsum.cli.display import print_results
from tests.integration.report.hostile import read_table
from tests.integration.stages.material import computed, read_lines, trials_of, write_corpus
from tests.integration.stages.test_on_ray import leadsum_command
from tests.planted import WORDS
from trainables.corpus.document import Document
from trainables.errors import InputError, RunError
from trainables.registry import TRUST_VARIABLE

NOTABLE = """
import json, pathlib
from trainables.registry import METRICS

@METRICS.register("notable")
def notable(summaries, references, articles):
    with pathlib.Path({log!r}).open("a") as log:
        log.writelines(json.dumps([summary, own]) + "\\n" for summary, own in zip(summaries, references))
    wanted = [article.count("Notably") for article in articles]
    return [2 * s.count("Notably") / (len(s.splitlines()) + n) for s, n in zip(summaries, wanted)]
"""
LETTERS = """
from trainables.registry import METRICS

@METRICS.register("letters")
def letters(summaries, references):
    return {}
"""
COUNT = "[len(summary) for summary in summaries]"
STUDY = {
    "name": "notable",
    "objective": "notable",
    "defaults": {"encoder": "light", "epochs": 2, "validations": 2},
    "systems": {
        "turning": {
            "model": "cued",
            "params": {"cues": {"grid": ["CC", "CN"]}},
            "search": {"pruning": False},
        },
        "crucial": {"model": "cued"},
    },
}
WHOLE = STUDY | {
    "ensemble": {},
    "assembly": {"late": {"model": "cued"}},
    "analyses": {"perturbations": ["turning"]},
}


def documents():
    for split, size in (("train", 16), ("validation", 20), ("test", 20)):
        for number in range(size):
            rng = random.Random(f"{split}/{number}")
            cues = rng.sample(["Notably"] * 3 + ["Besides"] * 2, 5)
            cues += rng.sample(["Crucially"] * 3 + ["Besides"] * 2, 5)
            text = [f"{cue} {' '.join(rng.sample(WORDS, rng.randint(4, 7)))}." for cue in cues]
            yield Document(f"{split}-{number}", text, [s for s in text if s[0] == "C"], {}, split)


SPLITS = {split: [d for d in documents() if d.split == split] for split in ("validation", "test")}


def f1(picks, document):
    """Worked from positions, where the plug-in works from text."""
    wanted = {index for index, sentence in enumerate(document.sentences) if sentence[0] == "N"}
    return 2 * len(wanted & set(picks)) / (len(wanted) + len(picks))


def lead_scores(split, k):
    return np.array([f1(range(k), document) for document in SPLITS[split]])


def set_up(home, letters=COUNT):
    write_corpus(home / "corpus", documents())
    (home / "notable.py").write_text(NOTABLE.format(log=str(home / "calls.jsonl")))
    (home / "letters.py").write_text(LETTERS.format(letters))
    files = [Path(__file__).with_name("cued.py"), home / "notable.py", home / "letters.py"]
    return {"plugins": [*map(str, files)]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("metric")
    lead = [{"id": d.id, "summary": d.sentences[:2]} for d in SPLITS["test"][:8]]
    (home / "other.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lead))
    settings = WHOLE | set_up(home) | {"imports": {"other": {"predictions": str(home / "other.jsonl")}}}
    options = {"data": home / "corpus", "out": home / "study", "in_process": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        leadsum.run(settings, until="assemble", **options)
        before_test = read_lines(home / "calls.jsonl")
        results = leadsum.run(settings, **options)
    return SimpleNamespace(home=home, folder=home / "study", results=results, before_test=before_test)


def test_the_search_the_best_round_and_the_choice_follow_the_metric(study):
    histories = [[m["score"] for m in t["history"]] for t in trials_of(study.folder, "search/turning")]
    assert histories == [[0, 0], [0, 1]]
    systems = study.results["systems"]
    assert study.results["recommended"] == "turning"
    assert systems["turning"]["params"]["cues"] == "CN"
    assert (systems["turning"]["test"]["mean"], systems["crucial"]["test"]["mean"]) == (1, 0)
    assert systems["turning"]["test"]["rouge2"] < 10
    assert systems["crucial"]["test"]["rouge2"] == systems["oracle"]["test"]["rouge2"] == 100
    summary = leadsum.load_model(study.folder).summarize(SPLITS["test"][0].sentences)
    assert [sentence[0] for sentence in summary.sentences] == ["N"] * 3


def test_the_same_study_under_rouge_chooses_otherwise_and_still_reports_the_metric(run, tmp_path):
    results = run(WHOLE | set_up(tmp_path) | {"objective": "mean"}, tmp_path / "corpus")
    turning = results["systems"]["turning"]
    assert (turning["params"]["cues"], turning["test"]["mean"], turning["test"]["notable"]) == ("CC", 100, 0)
    assert results["lead_k"] == 10
    assert results["systems"]["lead_classify_sum"]["test"]["mean"] == 100
    assert results["systems"]["lead"]["test"]["notable"] == pytest.approx(lead_scores("test", 3).mean())


def test_the_best_lead_the_router_and_the_ensemble_follow_the_metric(study):
    results, systems = study.results, study.results["systems"]
    curve = [lead_scores("validation", k).mean() for k in range(1, 11)]
    assert results["lead_k"] == 1 + np.argmax(curve) == 5
    # The specialist has all the ROUGE, and the lead is ahead of it by the metric on every document.
    assert {line["route"] for line in read_lines(study.folder / "predictions/lead_classify_sum.jsonl")} == {
        "lead"
    }
    assert systems["lead_classify_sum"]["validation"]["mean"] == pytest.approx(curve[2])
    members = systems["ensemble"]["params"]["members"]
    assert [(member["stage"], member["trial"]) for member in members] == [("search/turning", 1)]


def test_every_system_has_every_metric_on_both_splits(study):
    systems = study.results["systems"]
    for name in systems.keys() - {"other"}:
        lines = read_lines(study.folder / f"predictions/{name}.jsonl")
        scores = [f1(line["indices"], document) for line, document in zip(lines, SPLITS["test"], strict=True)]
        letters = [len("\n".join(line["summary"])) for line in lines]
        found = [systems[name]["test"][key] for key in ("mean", "notable", "letters")]
        assert found == pytest.approx([np.mean(scores), np.mean(scores), np.mean(letters)])
        assert systems[name]["validation"]["notable"] == systems[name]["validation"]["mean"]
        assert systems[name]["validation"]["letters"] > 0
    other = systems["other"]["test"]
    assert [other["mean"], other["notable"]] == pytest.approx([lead_scores("test", 2)[:8].mean()] * 2)


def test_a_summary_is_scored_once_and_none_of_test_before_the_choices(study):
    calls = Counter(json.dumps(call) for call in read_lines(study.home / "calls.jsonl"))
    assert max(calls.values()) == 1
    validation = {"\n".join(document.reference) for document in SPLITS["validation"]}
    assert {references[0] for _, references in study.before_test} == validation


def test_the_report_has_each_metric_with_its_interval_against_the_lead(study):
    gains = 1 - lead_scores("test", 3)
    interval = stats.ttest_1samp(gains, 0).confidence_interval()
    row = read_table(study.folder, "metric-notable-test")["turning"]
    assert [float(row["notable"]), float(row["Against Lead-3: Gain"])] == pytest.approx([1, gains.mean()])
    ends = [float(row[f"Against Lead-3: {end}"]) for end in ("Low", "High")]
    assert ends == pytest.approx([*interval], abs=0.01)
    letters = read_table(study.folder, "leaderboard")["lead"]["Test: letters"]
    assert float(letters) == np.mean([len("\n".join(d.sentences[:3])) for d in SPLITS["test"]])


def test_what_stays_rouge_is_said_to(study):
    assert study.results["objective"]["name"] == study.results["objective"]["metric"] == "notable"
    page = (study.folder / "report.html").read_text(encoding="utf-8")
    assert f"it beats the best lead by {1 - lead_scores('test', 5).mean():.4f} notable." in page
    assert "proportion score is the lead’s mean ROUGE" in page
    for text in (page, (study.folder / "models/turning/README.md").read_text()):
        assert "the oracle follow mean ROUGE, so the oracle is no upper bound on notable" in text
    test = study.results["systems"]["turning"]["validation"]
    rouge = np.mean([test[name] for name in ("rouge1", "rouge2", "rougeLsum")])
    assert study.results["perturbations"]["turning"]["original"] == pytest.approx(rouge)


def test_the_terminal_and_mlflow_show_the_metrics(study, capsys):
    lead = study.results["systems"]["lead"]["test"]
    print_results(study.results, "study")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("letters", f"{lead['letters']:.2f}", f"{lead['notable']:.4f}"))
    client = MlflowClient(f"sqlite:///{study.folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("notable").experiment_id])
    logged = {name: value for run in runs for name, value in run.data.metrics.items()}
    assert [logged["test/lead/notable"], logged["test/lead/letters"]] == [lead["notable"], lead["letters"]]


def test_neither_the_report_nor_a_saved_model_needs_the_metrics_code(study):
    calls, page = (study.home / "calls.jsonl").read_text(), (study.folder / "report.html").read_bytes()
    leadsum.report(study.folder)
    assert (study.folder / "report.html").read_bytes() == page
    assert (study.home / "calls.jsonl").read_text() == calls
    assert [path.name for path in study.folder.glob("models/turning/plugins/*")] == ["cued.py"]


def test_compare_reads_stored_values_and_runs_the_stored_code_only_for_who_trusts_it(study, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(study.home / "a stranger's cache"))
    monkeypatch.delenv(TRUST_VARIABLE, raising=False)
    for name in [name for name in sys.modules if name.startswith("leadsum_plugin_")]:
        monkeypatch.delitem(sys.modules, name)
    sides = [study.folder / "models/lead", study.folder / "models/lead_k"]
    gain = (lead_scores("test", 5) - lead_scores("test", 3)).mean()
    assert leadsum.compare(*sides)["comparisons"][0]["difference"] == pytest.approx(gain)
    with pytest.raises(InputError, match=TRUST_VARIABLE):
        leadsum.compare(*sides, data=study.home / "corpus", objective="notable")
    assert not any(name.startswith("leadsum_plugin_") for name in sys.modules)
    monkeypatch.setenv(TRUST_VARIABLE, "1")
    compared = leadsum.compare(*sides, data=study.home / "corpus")
    assert compared["comparisons"][0]["difference"] == pytest.approx(gain)


def test_a_negative_metric_prunes_trials_and_judges_a_system_trained_on_reversed_text(run, tmp_path):
    study = STUDY | set_up(tmp_path, "[-1 - summary.count('Crucially') for summary in summaries]")
    search = {"pruner": "median", "pruner_options": {"n_startup_trials": 1}, "grace": 1}
    cues = {"choice": ["NN", "CN"], "start": "NN"}
    systems = {
        "pruned": {"model": "cued", "trials": 5, "params": {"cues": cues}, "search": search},
        "reversed": {"model": "cued", "perturbation": "reverse"},
    }
    results = run(study | {"objective": "letters", "systems": systems}, tmp_path / "corpus")
    trials = trials_of(tmp_path / "study", "search/pruned")
    outcomes = {(t["sampled"]["cues"], t["state"], t["history"][0]["score"]) for t in trials}
    assert outcomes == {("NN", "complete", -1), ("CN", "pruned", -4)}
    assert [results["systems"][name]["validation"]["mean"] for name in systems] == [-1, -4]
    assert results["recommended"] == "lead"  # which has no "Crucially" either, and is the simplest


def test_only_the_stages_that_depend_on_a_metric_hash_its_source(run, tmp_path):
    study, data = STUDY | set_up(tmp_path), tmp_path / "corpus"
    plain = run(study | {"objective": "mean", "plugins": study["plugins"][:1]}, data)
    assert "metrics" not in plain
    reported = run(study | {"objective": "mean"}, data)
    assert computed(reported) == {"metrics/notable", "metrics/letters", "report"}
    assert computed(run(study, data)) >= {"search/turning", "search/crucial", "assemble"}
    (tmp_path / "letters.py").write_text(LETTERS.format("[7] * len(summaries)"))
    edited = run(study, data)
    assert computed(edited) == {"metrics/letters", "report"}
    assert edited["systems"]["lead"]["test"]["letters"] == 7
    (tmp_path / "notable.py").write_text((tmp_path / "notable.py").read_text().replace("2 *", "3 *"))
    assert run(study, data)["systems"]["turning"]["test"]["mean"] == 1.5


@pytest.mark.parametrize("objective", ["letters", "mean"])
def test_a_failing_metric_stops_the_study_with_one_error_and_fails_no_trial(run, tmp_path, objective):
    nan = "[float('nan') if 'Crucially' in summary else 1 for summary in summaries]"
    study = STUDY | set_up(tmp_path, nan) | {"objective": objective}
    with pytest.raises(RunError, match=r"The metric letters .* returned nan for the document validation-"):
        run(study, tmp_path / "corpus")
    (tmp_path / "letters.py").write_text(LETTERS.format(COUNT))
    results = run(study, tmp_path / "corpus")
    assert not any(stage["failed"] for stage in results["stages"].values())
    assert ("search/turning" in computed(results)) == (objective == "letters")


def test_an_unknown_objective_is_refused_before_anything_is_written(run, tmp_path):
    with pytest.raises(InputError, match=r"objective: Unknown metric 'notabel'\. Did you mean 'notable'"):
        run(STUDY | set_up(tmp_path) | {"objective": "notabel"}, tmp_path / "corpus")
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
def test_on_ray_the_workers_get_the_metric_as_source(tmp_path):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(STUDY | set_up(tmp_path)))
    leadsum_command(["run", "study.yaml", "--data", "corpus", "--out", "out"], tmp_path, timeout=900)
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["recommended"] == "turning"
    assert results["systems"]["lead"]["test"]["notable"] == pytest.approx(lead_scores("test", 3).mean())
