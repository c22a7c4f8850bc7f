"""Stage keys are those that commit 7398461 gave, and its study with a plug-in goes on as it was."""

import json

import pytest

import leadsum
from orchestrator.stages.base import Stage
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage.study_folder import open_study
from orchestrator.study import plan as planning
from orchestrator.study.plan import build_plan
from orchestrator.study.stored import stored_context
from search_spaces.loading import load_study
from tests.integration.stages.material import computed, read_lines


@pytest.fixture
def stored(unpack, monkeypatch):
    monkeypatch.setenv("LEADSUM_TRUST_PLUGINS", "1")
    return unpack("format-1-plugin")


def test_every_kind_of_stage_has_its_first_key(stored):
    """Of the kinds that this sample lacks, all but those of metrics and folds are in the newest one."""
    plan = build_plan(load_study(stored / "study.yaml", {"data.path": str(stored / "data")}))
    storage, description = open_study(stored / "finished")
    context = stored_context(storage, description)
    context.worker = WorkerContext(storage=storage, plugins=plan.plugins)
    folders = {stage.name: f"stages/{stage.name}/{stage.key(context, version=1)}" for stage in plan.stages}
    assert folders == description["stages"]
    kinds = {kind for kind in vars(planning).values() if isinstance(kind, type) and issubclass(kind, Stage)}
    lacking = {kind.__name__ for kind in kinds - {Stage, *map(type, plan.stages)}}
    assert lacking == {"ChooseEnsemble", "CrossValidate", "Merge", "MergeIntoFolds", "Refit", "ScoreMetric"}


def test_it_summarises(stored):
    for name in ("regressor", "away_from_the_lead", "lead_classify_sum"):
        summaries = leadsum.summarize(stored / "finished/models" / name, stored / "data/test.jsonl")
        assert [s.record() for s in summaries] == read_lines(stored / f"finished/predictions/{name}.jsonl")


def test_it_reports(stored):
    leadsum.report(stored / "finished")
    assert "regressor" in (stored / "finished/report.html").read_text()


def test_it_resumes_with_nothing_retrained_and_says_what_it_kept(stored, run, caplog):
    before = json.loads((stored / "finished/results.json").read_text())
    after = run(stored / "study.yaml", stored / "data", stored / "finished")
    assert computed(after) == {"report"}
    assert after["systems"] == before["systems"]
    assert "Other code than this leadsum's made these stages" in caplog.text
    assert "search/regressor" in caplog.text


def test_its_search_can_be_extended(stored, run):
    more = {"systems.regressor.trials": 3}
    after = run(
        stored / "study.yaml", stored / "data", stored / "finished", settings=more, until="search/regressor"
    )
    assert computed(after) == {"search/regressor"}
    assert len(list(stored.glob("finished/stages/search/regressor/*"))) == 1
