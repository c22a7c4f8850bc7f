"""What an earlier release stored must open, whole. Never record these archives again."""

import json

import pytest

import leadsum
from orchestrator.study.scheduler import StageScheduler
from tests.integration.stages.material import read_lines
from tests.stored.record import COMBINED, STUDY


@pytest.fixture(params=["format-1", "format-2", "format-3"])
def stored(request, unpack):
    return unpack(request.param)


def test_each_model_still_gives_its_predictions(stored):
    models = list((stored / "finished/models").iterdir())
    assert len(models) == {"format-1": 10, "format-2": 11, "format-3": 11}[stored.name]
    for model in models:
        records = [summary.record() for summary in leadsum.summarize(model, stored / "data/test.jsonl")]
        assert records == read_lines(stored / f"finished/predictions/{model.name}.jsonl"), model.name


def test_the_prepared_corpus_still_gives_its_scores(stored):
    (corpus,) = (stored / "finished/stages/prepare").iterdir()
    systems = json.loads((stored / "finished/results.json").read_text())["systems"]
    assert leadsum.audit(corpus, split="test")["oracle"]["mean"] == pytest.approx(
        systems["oracle"]["test"]["mean"]
    )


def test_the_study_still_reports_and_trains_nothing_again(stored, run):
    assert leadsum.status(stored / "finished")["state"] == "finished"
    before = json.loads((stored / "finished/results.json").read_text())
    after = run(STUDY, stored / "data", stored / "finished")
    assert after["systems"] == before["systems"]
    assert [name for name, stage in after["stages"].items() if not stage["cached"]] == ["report"]


def test_an_interrupted_trial_still_goes_on_from_its_checkpoint(stored, run, monkeypatch):
    (state,) = stored.glob("interrupted/stages/search/*/*/trials/0/checkpoints/1/state.json")
    first_round, histories, observe = json.loads(state.read_text())["history"], [], StageScheduler.observe
    monkeypatch.setattr(
        StageScheduler, "observe", lambda *given: histories.append(given[2]) or observe(*given)
    )
    run(STUDY, stored / "data", stored / "interrupted", until="search/banditsum_kl")
    assert histories[0] == first_round  # with the seconds that it took then


def test_a_fine_tuned_encoder_still_gives_its_predictions(unpack):
    stored = unpack("format-3-lexrank")
    summaries = leadsum.summarize(stored / "fine-tuned/models/tuned", stored / "data/test.jsonl")
    assert [s.record() for s in summaries] == read_lines(stored / "fine-tuned/predictions/tuned.jsonl")


def test_an_ensemble_still_gives_its_predictions_and_its_study_is_kept(unpack, run):
    stored = unpack("format-2-ensemble")
    for name in ("ensemble", "coverage"):
        summaries = leadsum.summarize(stored / "combined/models" / name, stored / "data/test.jsonl")
        assert [s.record() for s in summaries] == read_lines(stored / f"combined/predictions/{name}.jsonl")
    stages = run(COMBINED, stored / "data", stored / "combined")["stages"]
    assert stages.keys() >= {"ensemble", "merge", "refit"}
    assert [name for name, stage in stages.items() if not stage["cached"]] == ["report"]
