"""A stage that is only written and planned gets all that the built-in ones have, with no edit elsewhere."""

import json
from dataclasses import dataclass

import pytest

import leadsum
from orchestrator.stages.base import DriverStage
from orchestrator.stages.costs import Cost
from orchestrator.stages.inference import InferenceStage, Request
from orchestrator.storage import open_storage
from orchestrator.storage.study_folder import Export
from orchestrator.study import plan
from orchestrator.tracking.mlflow.destination import Destination
from tests.integration.stages.material import computed

TINY = {"width": 4, "embedding": 2, "vocabulary": 20, "hidden": 4, "convolutions": 1, "epochs": 1}
STUDY = {"name": "extended", "defaults": TINY, "systems": {"one": {"model": "banditsum"}}}


@dataclass(frozen=True, kw_only=True)
class ScoreTrain(InferenceStage):
    system: str

    @property
    def name(self):
        return f"train_score/{self.system}"

    def cost(self, costs):
        return costs.inference(self.system, costs.sizes.train)

    def requests(self, context):
        return {"train": Request(self.system, context.models(self.system)[0].model, context.data("train"))}

    def conclude(self, context, folder):
        return {"documents": len(context.outputs(f"{folder}/train.safetensors").scores.mean)}


class Publish(DriverStage):
    name = "publish"
    after_training = True

    def inputs(self, context):
        return context.done["train_score/one"].result

    def cost(self, costs):
        return Cost(seconds=3600)

    def run(self, context, folder):
        (folder / "count.json").write_text(json.dumps(self.inputs(context)["documents"]))
        return {}

    def exports(self, context):
        return {"scored.json": Export(context.done[self.name], "count.json")}


@pytest.fixture(autouse=True)
def _planned(monkeypatch):
    """This stands for the lines that would be added to plan.py."""
    added = [ScoreTrain(needs=("search/one",), system="one"), Publish(needs=("train_score/one",))]
    monkeypatch.setattr(plan._Planner, "_analyses", lambda _: added)


def test_it_runs_is_shown_tracked_and_exported_and_is_then_kept(corpus, tmp_path, caplog):
    from mlflow import MlflowClient

    caplog.set_level("INFO", "leadsum")
    out = tmp_path / "study"
    results = leadsum.run(STUDY, data=corpus, out=out, in_process=True, time="3h")
    assert computed(results) >= {"train_score/one", "publish"}
    assert "train_score/one: done" in caplog.text
    assert leadsum.status(out)["stages"]["publish"]["state"] == "done"
    assert json.loads((out / "scored.json").read_text()) == 96

    client = MlflowClient(Destination(open_storage(out), None).open())
    runs = client.search_runs([client.get_experiment_by_name("extended").experiment_id])
    statuses = {run.info.run_name: run.info.status for run in runs}
    assert statuses["train_score/one"] == statuses["publish"] == "FINISHED"

    assert not computed(leadsum.run(STUDY, data=corpus, out=out, in_process=True, time="3h"))


def test_its_cost_enters_the_dry_run_and_the_time_limit(run, corpus):
    assert leadsum.dry_run(STUDY, data=corpus)["stages"]["publish"]["hours"] == 1
    with pytest.raises(leadsum.InputError, match="30m is too short"):
        run(STUDY, corpus, time="30m")


def test_a_run_can_stop_at_it(run, corpus):
    assert [*run(STUDY, corpus, until="train_score/one")["stages"]] == [
        "prepare",
        "search/one",
        "train_score/one",
    ]
