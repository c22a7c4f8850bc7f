"""A study that fine-tunes a pretrained encoder into coverage, and what users then do with its model."""

import html
import shutil

import pytest

import leadsum
from tests.bench import random_bert
from tests.integration.stages.material import read_lines, write_corpus
from tests.stored.record import fine_tuned
from trainables.corpus.sample import sample_documents


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    write_corpus(folder / "data", sample_documents(train=12, validation=6, test=6))
    study = fine_tuned(random_bert(folder / "bert")) | {"ensemble": {}}
    leadsum.run(study, data=folder / "data", out=folder / "study", in_process=True)
    return folder


def test_the_report_gives_the_encoder_s_gain_and_its_price(folder):
    page = html.unescape((folder / "study/report.html").read_text())
    assert "tuned differs from Coverage by" in page
    assert "documents a second, against" in page


def test_a_copy_of_the_model_gives_its_predictions_and_explains_them(folder, tmp_path):
    copy = shutil.copytree(folder / "study/models/tuned", tmp_path / "model")
    summaries = list(leadsum.summarize(copy, folder / "data/test.jsonl"))
    expected = read_lines(folder / "study/predictions/tuned.jsonl")
    assert [summary.indices for summary in summaries] == [line["indices"] for line in expected]
    assert summaries[0].expected_words()


def test_auto_fine_tunes_the_stored_model_on_another_corpus(folder, run, tmp_path):
    documents = list(sample_documents(train=40, validation=12, test=12))
    others = [
        d
        for split in ("train", "validation", "test")
        for d in [d for d in documents if d.split == split][-6:]
    ]
    settings = {"init_from": str(folder / "study/models/tuned"), "systems.coverage_pretrained.trials": 1}
    results = run("auto", write_corpus(tmp_path / "data", others), settings=settings, time="10m")
    assert results["systems"]["coverage_pretrained"]["params"]["pretrained"] == str(folder / "bert")
