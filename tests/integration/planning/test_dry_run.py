import json

import pytest

import leadsum
from leadsum.cli.display import print_plan
from orchestrator.stages.costs import Sizes
from tests.integration.cli.samples import records, write_lines
from trainables.corpus.preparation import Preparation
from trainables.corpus.readers import read_corpus
from trainables.registry import MODELS

AUTO = {"sentences": "auto", "max_sentences": "auto"}


def corpus_of(path, sentences, documents=40):
    """Each sentence has ten words, and the summary is five of the sentences."""
    article = [" ".join(f"s{s}w{w}" for w in range(10)) + "." for s in range(sentences)]
    return write_lines(path, [{"article": article, "summary": article[-5:]}] * documents)


@pytest.mark.parametrize(
    "splits", [[None], ["train", "test"], ["train", "validation"], ["train", "validation", "test"], ["test"]]
)
@pytest.mark.parametrize("settings", [{}, {"limit": 12, "max_sentences": 4}, AUTO])
def test_sizes_are_those_of_the_corpus_once_it_is_prepared(tmp_path, splits, settings):
    made = [r | {"split": split} for seed, split in enumerate(splits) for r in records(25, seed=seed)]
    made[0]["summary"] = []
    path = write_lines(tmp_path / "c.jsonl", made)
    foreseen = vars(Sizes.of_documents(read_corpus(path), Preparation(**settings)))
    found = vars(Sizes.of_corpus(leadsum.prepare(path, tmp_path / "out", processes=1, **settings)))
    assert set(foreseen.pop("sentences")) == set(found.pop("sentences"))
    assert foreseen == found


def test_auto_is_estimated_on_whole_documents(tmp_path, capsys):
    path = corpus_of(tmp_path / "c.jsonl", 150, documents=10)
    plan = leadsum.dry_run("laptop", data=path, settings=AUTO)
    assert plan["document_size"] == {"sentences": 150, "words": 1500, "reference_words": 50}
    assert plan["sentences"] == 5
    prepared = leadsum.prepare(path, tmp_path / "out", sentences=1, processes=1).folder
    assert leadsum.dry_run("laptop", data=prepared, settings=AUTO)["stages"] == plan["stages"]
    print_plan(json.loads(json.dumps(plan)))
    assert "150 sentences, 1,500 words. A summary: 5 sentences" in capsys.readouterr().out


@pytest.mark.parametrize(
    "model", [n for n in MODELS.names() if n != "lead_classifier" and not MODELS[n].inputs]
)
def test_longer_documents_and_wider_models_cost_more(tmp_path, model):
    study = tmp_path / "study.yaml"

    def hours(sentences, width):
        system = {"model": model, "params": {"encoder": "light", "width": width, "epochs": 100}}
        study.write_text(json.dumps({"name": "s", "max_sentences": "auto", "systems": {"one": system}}))
        plan = leadsum.dry_run(study, data=corpus_of(tmp_path / "c.jsonl", sentences, documents=10))
        return plan["stages"]["search/one"]["hours"]

    assert 2 * hours(10, 48) < hours(600, 48) < hours(600, 200)


COSTLY = """
from trainables.registry import MODELS
from trainables.summarizers.base import Summarizer

@MODELS.register("costly")
class Costly(Summarizer):
    @classmethod
    def estimated_cost(cls, params, sizes):
        return 3_600_000, 0
"""


def test_a_plug_in_states_its_own_cost(tmp_path):
    """An hour a document."""
    (tmp_path / "costly.py").write_text(COSTLY)
    system = {"model": "costly", "params": {"epochs": 1}}
    study = tmp_path / "study.yaml"
    study.write_text(json.dumps({"name": "s", "plugins": ["costly.py"], "systems": {"one": system}}))
    plan = leadsum.dry_run(study, data=corpus_of(tmp_path / "c.jsonl", 10, documents=10))
    assert 1 < plan["stages"]["search/one"]["hours"] < 20
