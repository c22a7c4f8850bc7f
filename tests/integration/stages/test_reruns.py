"""A stage runs again when, and only when, something that it depends on has changed."""

import json
import shutil
from dataclasses import dataclass

import pytest

import leadsum
from orchestrator.study.scheduler import StageScheduler
from tests import CHECKOUT
from tests.integration.stages.material import SMALL, computed, trials_of
from trainables.summarizers.banditsum import BanditSum

EXAMPLES = CHECKOUT / "examples"


def test_raising_trials_extends_a_search_as_if_it_had_never_stopped(run, tmp_path, corpus):
    run(SMALL, corpus)
    before = trials_of(tmp_path / "study", "search/banditsum_kl")
    more = {"systems.banditsum_kl.trials": 6}
    results = run(SMALL, corpus, settings=more)
    after = trials_of(tmp_path / "study", "search/banditsum_kl")
    assert after[:3] == before
    assert results["stages"]["search/banditsum_kl"]["trials"] == 6
    assert "search/banditsum" not in computed(results)
    unbroken = run(SMALL, corpus, tmp_path / "unbroken", settings=more)
    assert [t["params"] for t in after] == [
        t["params"] for t in trials_of(tmp_path / "unbroken", "search/banditsum_kl")
    ]
    assert results["systems"] == unbroken["systems"]


def test_a_setting_reruns_only_what_depends_on_it(run, corpus):
    run(SMALL, corpus)
    downstream = {"search/classifier", "classifier_fit", "assemble", "test", "report"}
    assert computed(run(SMALL, corpus, settings={"assembly.classifier.params.hidden": 8})) == downstream
    assert computed(run(SMALL, corpus, settings={"resources.cpus_per_worker": 0.5})) == set()


def test_a_changed_default_is_not_answered_from_the_cache(run, tmp_path, corpus, monkeypatch):
    run(SMALL, corpus, until="search/banditsum")
    (first,) = tmp_path.glob("study/stages/search/banditsum/*/manifest.json")
    assert json.loads(first.read_text())["settings"]["params"]["epsilon"] == 0.1

    @dataclass(frozen=True, kw_only=True)
    class Config(BanditSum.Config):
        epsilon: float = 0.2

    Config.__module__, Config.__qualname__ = BanditSum.__module__, "BanditSum.Config"
    monkeypatch.setattr(BanditSum, "Config", Config)
    assert computed(run(SMALL, corpus, until="search/banditsum")) == {"search/banditsum"}
    (second,) = set(tmp_path.glob("study/stages/search/banditsum/*/manifest.json")) - {first}
    assert json.loads(second.read_text())["settings"]["params"]["epsilon"] == 0.2


def test_a_study_and_its_data_can_be_moved(run, tmp_path, corpus):
    first = run(SMALL, corpus)
    moved = run(
        SMALL, shutil.copytree(corpus, tmp_path / "copy"), (tmp_path / "study").rename(tmp_path / "moved")
    )
    assert computed(moved) == set()
    assert moved["systems"] == first["systems"]


def test_a_prepared_corpus_gives_the_same_study(run, tmp_path, corpus):
    run(SMALL, corpus)
    leadsum.prepare(corpus, tmp_path / "prepared", processes=1)
    assert computed(run(SMALL, tmp_path / "prepared")) <= {"prepare", "report"}


def test_an_interrupted_trial_goes_on_from_its_checkpoint(run, tmp_path, corpus, monkeypatch):
    settings, observe, seen = {"defaults.validations": 3}, StageScheduler.observe, []

    def interrupting(scheduler, job, history):
        seen.append((job.stage, job.number, len(history)))
        if seen[-1] == ("search/banditsum_kl", 0, 2) and seen.count(seen[-1]) == 1:
            raise KeyboardInterrupt
        return observe(scheduler, job, history)

    unbroken = run(SMALL, corpus, tmp_path / "unbroken", settings=settings)
    monkeypatch.setattr(StageScheduler, "observe", interrupting)
    with pytest.raises(KeyboardInterrupt):
        run(SMALL, corpus, settings=settings)
    assert leadsum.status(tmp_path / "study")["state"] == "interrupted"
    assert run(SMALL, corpus, settings=settings)["systems"] == unbroken["systems"]
    assert [rounds for *trial, rounds in seen if trial == ["search/banditsum_kl", 0]] == [1, 2, 2, 3]


def test_a_damaged_stage_is_made_again_and_a_deleted_output_comes_back(run, tmp_path, corpus):
    first = run(SMALL, corpus)
    (weights,) = (tmp_path / "study/stages/search/late").rglob("weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    shutil.rmtree(tmp_path / "study/models/banditsum")
    (tmp_path / "study/predictions/lead.jsonl").unlink()
    second = run(SMALL, corpus)
    assert computed(second) <= {"search/late", "report"}
    assert not second["stages"]["search/late"]["cached"]
    assert second["systems"] == first["systems"]
    assert (tmp_path / "study/models/banditsum/model.json").exists()
    assert (tmp_path / "study/predictions/lead.jsonl").exists()


def test_an_export_that_is_damaged_but_keeps_its_size_is_named_and_restored(run, tmp_path, corpus):
    run(SMALL, corpus)
    folder = tmp_path / "study/models/banditsum"
    weights = (folder / "weights.safetensors").read_bytes()
    (folder / "weights.safetensors").write_bytes(weights[:-4] + b"oops")
    (tmp_path / "study/models/lead/README.md").write_text("My own card.")
    with pytest.raises(leadsum.InputError, match=r"weights\.safetensors"):
        leadsum.load_model(folder)
    results = run(SMALL, corpus)
    assert computed(results) == set()
    assert (folder / "weights.safetensors").read_bytes() == weights
    assert f"{results['systems']['banditsum']['test']['mean']:.2f}" in (folder / "README.md").read_text()
    assert (tmp_path / "study/models/lead/README.md").read_text() == "My own card."


def test_editing_a_plug_in_reruns_the_stages_that_use_it(run, tmp_path, corpus):
    folder = shutil.copytree(EXAMPLES, tmp_path / "mine")
    settings = {"systems.plain.model": "banditsum", "defaults.epochs": 1}
    run(folder / "plugin-study.yaml", corpus, settings=settings)
    assert (tmp_path / "study/models/regressor/plugins/plugin.py").exists()
    assert not (tmp_path / "study/models/plain/plugins").exists()
    with (folder / "plugin.py").open("a") as file:
        file.write("# edited\n")
    again = computed(run(folder / "plugin-study.yaml", corpus, settings=settings))
    assert again >= {"search/regressor", "search/away_from_the_lead", "search/classifier"}
    assert not again & {"prepare", "search/plain"}
