import json
from dataclasses import replace

import numpy as np
import pytest

import leadsum
from orchestrator.search.ledger import Trial
from orchestrator.search.searcher import OptunaSearcher
from orchestrator.stages.costs import Sizes
from orchestrator.study.auto import decide, load_auto
from orchestrator.study.decisions import (
    ENGLISH_ENCODERS,
    MULTILINGUAL_ENCODERS,
    Facts,
    SmallCorpus,
    choose_sample,
)
from orchestrator.study.plan import build_plan
from orchestrator.timing.estimates import rough_sizes
from search_spaces.loading import load_study
from search_spaces.spaces import complete
from tests.integration.stages.conftest import run  # noqa: F401
from tests.integration.stages.material import write_corpus
from trainables.corpus.sample import sample_documents
from trainables.errors import MachineError

NEWS = Sizes(40_000, 4_000, 4_000, np.array([30]), 600, 46, 3)
SPREAD = {"sentences": {"mean": 3, "low": 2, "high": 4}}
QUICKLY = {
    "systems.coverage.trials": 2,
    "systems.coverage.params.epochs": 1,
    "systems.coverage_pretrained": None,
    "cross_validation": {"folds": 2, "curve": []},
}


def decided(late_share=90, changes=None, **given):
    audit = {"lengths": {"oracle": SPREAD, "document": SPREAD}}
    usual = {"sizes": NEWS, "language": "en", "tokenizer": "english", "cpus": 2, "gpus": 0, "seconds": 1800}
    facts = Facts(audit=audit, late_share=late_share, **usual | given)
    return list(decide(load_auto(changes or {}), facts, changes or {}))


def planned(late_share=90, changes=None, **given):
    study = load_auto(changes or {}, decided(late_share, changes, **given))
    return build_plan(study, needs_data=False).study


@pytest.fixture(autouse=True)
def _hub(monkeypatch):
    monkeypatch.setattr("trainables.encoders.hub.current_commit", lambda name: "0" * 40)


@pytest.mark.parametrize(("late_share", "is_searched"), [(99, False), (60, True), (2, False)])
def test_routing_is_searched_only_where_the_lead_suits_some_documents_and_not_others(late_share, is_searched):
    assert (planned(late_share).assembly is not None) == is_searched


def test_a_pretrained_encoder_is_taken_when_the_time_or_a_gpu_allows_it():
    assert "coverage_pretrained" not in planned(seconds=3600).systems  # too short for a whole epoch
    german = planned(seconds=24 * 3600, language="de").systems["coverage_pretrained"]
    assert (german.portfolio[0]["pretrained"], german.resources.workers) == (
        next(iter(MULTILINGUAL_ENCODERS)),
        1,
    )
    on_gpu = planned(gpus=1, cpus=8, seconds=3600).systems["coverage_pretrained"]
    assert (on_gpu.portfolio[0]["pretrained"], on_gpu.resources.gpus_per_worker) == (
        next(iter(ENGLISH_ENCODERS)),
        1,
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"sizes": replace(NEWS, train=1000)}, ("adamw", 0, 32, 8)),
        ({"sizes": replace(NEWS, train=2000)}, ("soap", 1, 32, 4)),
        ({}, ("soap", 1, 64, 8)),
        ({"stored": "coverage"}, ("adamw", 0, 32, 8)),
    ],
)
def test_more_text_gets_a_larger_network_and_a_closer_fit(given, expected):
    space = build_plan(planned(**given), needs_data=False).spaces["coverage"]
    first = complete("coverage", next(space.combinations(space.first_settings[0])))[0]
    assert tuple(first[name] for name in ("optimizer", "refinements", "word_width", "batch_size")) == expected


def test_a_trial_that_is_too_long_for_one_core_gets_several():
    assert planned(seconds=7200).systems["coverage_pretrained"].resources.workers == 2


def test_settings_are_screened_only_where_many_trials_are_affordable():
    rungs = [
        planned(cpus=cpus, seconds=3 * 3600).systems["coverage_pretrained"].search.rungs
        for cpus in (2, 32, 256)
    ]
    assert [len(each) for each in rungs] == [0, 1, 2]


@pytest.mark.parametrize(
    ("changes", "name", "expected"),
    [
        ({"defaults.word_width": 48}, "word_width", [48]),
        ({"defaults.optimizer": "adamw"}, "optimizer", ["adamw"]),
        ({"defaults.batch_size": 32}, "batch_size", [32]),
        ({"systems.coverage.params.lr": {"loguniform": [1e-4, 1e-3]}}, "lr", [1e-4, 1e-3]),
        ({"systems.coverage.params.lr": {"grid": [1e-4, 1e-3]}}, "lr", [1e-4, 1e-3]),
    ],
)
def test_the_user_s_values_win_over_the_space_and_the_portfolio(changes, name, expected):
    study = load_auto(changes, decided(changes=changes, cpus=8, seconds=600))
    assert build_plan(study, needs_data=False).spaces["coverage"].options(name) == expected


def test_an_encoder_that_cannot_be_fetched_is_done_without(monkeypatch):
    def fail(name):
        raise MachineError("The download failed.")

    monkeypatch.setattr("trainables.encoders.hub.current_commit", fail)
    assert "coverage_pretrained" not in planned(seconds=24 * 3600).systems


def test_a_larger_encoder_that_cannot_be_fetched_is_left_out_by_name(monkeypatch):
    def commit(name):
        if name == "FacebookAI/roberta-base":
            raise MachineError("The download failed.")
        return "0" * 40

    monkeypatch.setattr("trainables.encoders.hub.current_commit", commit)
    decision = next(each for each in decided(seconds=24 * 3600) if each.topic == "Pretrained encoder")
    assert "did not answer for FacebookAI/roberta-base" in decision.reason
    assert "roberta" not in json.dumps(decision.settings)


def test_no_worker_waits_for_the_largest_encoder_of_the_portfolio():
    plan = build_plan(planned(sizes=replace(NEWS, train=2000), seconds=3600), needs_data=False)
    system = plan.study.systems["coverage_pretrained"]
    searcher = OptunaSearcher(plan.spaces["coverage_pretrained"], system.search, 0, [])
    trials = [Trial(number=number, sampled={}, params={}, seed=0, started=0) for number in range(4)]
    for trial in trials[:3]:
        trial.state, trial.history = "complete", [{"score": 30}]
    assert searcher.proposable(system.trials, trials) > 0


@pytest.mark.parametrize(
    ("key", "topic"),
    [
        ("systems.coverage_pretrained", "Pretrained encoder"),
        ("systems.coverage_quick", "First model"),
        ("assembly", "LeadClassifySum"),
    ],
)
def test_what_the_user_has_turned_off_is_neither_announced_nor_planned(key, topic):
    def choice(changes):
        return next(d.choice for d in decided(60, changes, seconds=24 * 3600) if d.topic == topic)

    assert choice({}) != "none"
    assert choice({key: None}) == "none"
    usual, changed = (planned(60, changes, seconds=24 * 3600).trained() for changes in ({}, {key: None}))
    assert changed.keys() < usual.keys()


@pytest.mark.parametrize(
    ("topic", "key", "value"),
    [("Search", "systems.coverage.trials", 2), ("Network", "defaults.refinements", 0)],
)
def test_a_decision_that_the_user_has_changed_says_so(topic, key, value):
    (decision,) = (d for d in decided(changes={key: value}) if d.topic == topic)
    assert decision.choice.endswith(f"but with your {key}={value}")


@pytest.mark.parametrize(
    ("validation", "small", "changes", "folds", "refit"),
    [
        (6, SmallCorpus(is_drawn=True, groups=54), {}, 5, True),
        (6, SmallCorpus(is_drawn=True, groups=3), {"ensemble": None}, 3, True),
        (6, SmallCorpus(is_drawn=False, groups=48), {}, 5, False),
        (50, SmallCorpus(is_drawn=False, groups=48), {}, None, False),
        (6, SmallCorpus(is_drawn=True, groups=54), {"seeds": 3}, None, False),
    ],
)
def test_a_small_corpus_gets_one_model_and_folds(validation, small, changes, folds, refit):
    sizes = replace(NEWS, train=48, validation=validation)
    study = planned(60, changes, sizes=sizes, small=small, seconds=24 * 3600)
    assert (study.cross_validation and study.cross_validation.folds, study.refit) == (folds, refit)
    assert (list(study.trained()), study.ensemble) == (["coverage"], None)


def test_more_time_changes_no_system_but_for_its_trials():
    short, long = planned(60, seconds=7200).trained(), planned(60, seconds=24 * 3600).trained()
    unkeyed = {"trials": True, "resources": True, "search": {"rungs"}}
    for name, system in short.items():
        assert system.model_dump(exclude=unkeyed) == long[name].model_dump(exclude=unkeyed)
    assert short["coverage"].trials == long["coverage"].trials  # so the encoder's base stays


def test_a_corpus_too_large_for_the_time_is_sampled():
    plan, huge = build_plan(load_study("auto"), needs_data=False), replace(NEWS, train=3_000_000)
    limits = [choose_sample(plan, huge, 2, False, s).settings.get("data.limit") for s in (600, 3600, 86_400)]
    assert limits[0] < limits[1] < huge.train
    assert limits[2] is None


@pytest.mark.parametrize(("name", "train"), [("cnndm", 39_227), ("corpora/ectsum", 1_681)])
def test_the_guess_at_a_corpus_s_size_is_within_a_factor_of_two(shared_data, name, train):
    sizes = rough_sizes(load_study("auto"), str(shared_data / name))
    assert train / 2 < sizes.train < 2 * train


def test_where_nothing_beats_the_lead_it_is_recommended_and_the_study_can_be_edited(run, tmp_path, caplog):  # noqa: F811
    documents = [
        replace(d, reference=d.sentences[:2]) for d in sample_documents(train=40, validation=12, test=12)
    ]
    data, folder = write_corpus(tmp_path / "data", documents), tmp_path / "study"
    with caplog.at_level("INFO", "leadsum"):
        results = run("auto", data, settings=QUICKLY, time="10m")
    assert (results["recommended"], results["lead_k"]) == ("lead_k", 2)
    assert results["cross_validation"]["documents"] == 52
    assert leadsum.load_model(folder).summarize(["One.", "Two.", "Three."]).indices == [0, 1]
    for decision in json.loads((folder / "decisions.json").read_text())["decisions"]:
        assert f"{decision['choice']}. {decision['reason']}" in caplog.text

    assert all(stage["cached"] for stage in run(folder / "study.yaml", None)["stages"].values())
    edited = (folder / "study.yaml").read_text().replace("trials: 2", "trials: 3")
    (folder / "study.yaml").write_text(edited)
    assert run(folder / "study.yaml", None)["stages"]["search/coverage"]["trials"] == 3
    run("auto", data, settings=QUICKLY, time="10m")
    assert [path.read_text() for path in folder.glob("study-edited-*.yaml")] == [edited]
