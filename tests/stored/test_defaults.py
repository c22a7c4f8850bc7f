"""A study that was stored before a default changed keeps the former one. Commit c434ae9 made the sample."""

import json

from tests.integration.stages.material import computed
from tests.stored.record import STUDY

SETTINGS = {
    "systems.coverage.trials": 1,
    "systems.coverage.params.epochs": 1,
    "systems.coverage.params.word_width": 4,
    "systems.coverage_pretrained": None,
    "defaults.width": 4,
    "defaults.embedding": 2,
    "prefer_lead": False,
    "data.limit": 20,
}


def test_auto_keeps_its_neighbours_and_says_how_to_be_rid_of_them(unpack, run, caplog):
    stored = unpack("format-2-auto")
    data, study = stored / "data.jsonl", stored / "finished"
    before = json.loads((study / "results.json").read_text())
    for _ in range(2):  # the second run reads the migrated study.json
        after = run("auto", data, study, settings=SETTINGS)
        assert computed(after) <= {"report"}
        assert after["systems"] == before["systems"]
    assert "--set defaults.neighbours=0" in caplog.text
    assert "holds its training summaries" in (study / "models/coverage/README.md").read_text()

    run("auto", data, study, settings=SETTINGS | {"defaults.neighbours": 0})
    assert list(study.glob("models/**/neighbours*")) == []


def test_a_stored_study_reads_100_sentences_until_it_is_told_otherwise(unpack, run):
    stored = unpack("format-2")

    def prepares(**settings):
        return computed(run(STUDY, stored / "data", stored / "finished", settings=settings, until="prepare"))

    assert prepares() == set()
    assert prepares(max_sentences="auto") == {"prepare"}
