"""Rare sentences are planted in a corpus, and looked for in all that a study hands on."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import leadsum
from tests.integration.stages.material import write_corpus
from trainables.corpus.document import Document
from trainables.corpus.example import analyse
from trainables.corpus.sample import sample_documents
from trainables.summarizers.coverage.priors import gram_keys

WORDS = ["zq" + "".join(letters) + "x" for letters in itertools.product("bdfgkmptv", repeat=3)]
SETTINGS = {
    "systems.coverage.trials": 2,
    "systems.coverage.params.epochs": 1,
    "systems.coverage_pretrained": None,
    "systems.bilstm.model": "banditsum",
    "systems.bilstm.params": {"encoder": "bilstm", "units": 2, "epochs": 1},
    "systems.ranker.model": "subset_ranker",
    "systems.ranker.params": {"epochs": 1},
    "prefer_lead": False,
    "cross_validation": None,
    "ensemble": {},
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Each document has a sentence of its own, in its summary too. A footer stands in all of them."""
    documents = []
    for number, document in enumerate(sample_documents(train=40, validation=10, test=10), start=1):
        own, footer = (" ".join(WORDS[start : start + 6]) + "." for start in (6 * number, 0))
        sentences, reference = [own, *document.sentences, footer], [own, *document.reference]
        documents.append(replace(document, sentences=sentences, reference=reference))
    return write_corpus(tmp_path_factory.mktemp("planted"), documents)


def run(planted, folder, empty_database, settings):
    folder.mkdir()
    leadsum.run("auto", data=planted, out=folder, settings=settings, in_process=True, until="prepare")
    shutil.copy(empty_database, folder)
    leadsum.run("auto", data=planted, out=folder, settings=settings, in_process=True)


def leaks(*places):
    """The names of the files that hold a planted word, or the hash of one or of two in a row."""
    example = analyse(Document("all", [" ".join(WORDS)], ["none"], {}, None), "english")
    keys = np.concatenate([gram_keys(example.stems[example.words], order) for order in (1, 2)])
    files = [file for place in places for file in (place, *place.rglob("*")) if file.is_file()]
    assert files
    found = set()
    for file in files:
        content = file.read_bytes()
        arrays = safetensors.numpy.load(content).values() if file.suffix == ".safetensors" else ()
        if any(array.dtype.kind in "iu" and np.isin(keys, array).any() for array in arrays) or any(
            word.encode() in content for word in WORDS
        ):
            found.add(file.name)
    return found


def test_no_planted_word_reaches_a_model_or_mlflow(planted, tmp_path, empty_database):
    study = tmp_path / "study"
    run(planted, study, empty_database, SETTINGS)
    assert {"report.html", "weights.safetensors"} <= {file.name for file in study.glob("ml*/**/*")}
    assert leaks(study / "models", *study.glob("ml*")) == set()
    assert leaks(study / "report.html") == {"report.html"}
    assert "holds its training summaries" not in (study / "models/coverage/README.md").read_text()


def test_a_user_may_ask_for_both_and_the_card_then_says_so(planted, tmp_path, empty_database):
    study = tmp_path / "study"
    asked = {
        key: value
        for key, value in SETTINGS.items()
        if key.startswith(("systems.coverage", "cross_", "ensemble"))
    }
    run(planted, study, empty_database, asked | {"defaults.neighbours": 4, "tracking.corpus_text": True})
    assert leaks(study / "models") == {"neighbours.safetensors"}
    assert "report.html" in leaks(*study.glob("ml*"))
    for name in ("coverage", "ensemble"):
        assert "holds its training summaries" in (study / "models" / name / "README.md").read_text()
