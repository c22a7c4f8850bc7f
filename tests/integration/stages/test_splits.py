"""A study neither trains nor chooses on copies of its test documents, and draws its splits by group."""

import json
from dataclasses import replace

import leadsum
from tests.integration.stages.material import write_corpus
from trainables.corpus.document import SPLITS
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import Corpus

STUDY = {"name": "small", "systems": {"banditsum": {"model": "banditsum", "params": {"epochs": 1}}}}


def leaky_corpus(folder):
    """The fixture `corpus`, with a tenth of test copied into train, and one more into validation."""
    documents = list(sample_documents(train=96, validation=40, test=40))
    test = [document for document in documents if document.split == "test"]
    copies = [
        replace(d, id=f"wire-{n}", split="train" if n else "validation", sentences=[*line, *d.sentences])
        for n, (d, line) in enumerate(
            zip(test, [[], [], [], ["Updated 4 May."], ["OSLO (Wire) -"]], strict=False)
        )
    ]
    return write_corpus(folder, [*copies, *documents])


def test_a_tenth_of_test_copied_into_train_gets_the_score_of_the_clean_corpus(run, corpus, tmp_path):
    clean, leaky = (
        run(STUDY, corpus, tmp_path / "a"),
        run(STUDY, leaky_corpus(tmp_path / "c"), tmp_path / "b"),
    )
    assert leaky["systems"] == clean["systems"]
    assert clean["data"]["dropped_copies"] == {"train": 0, "validation": 0}
    assert leaky["data"]["dropped_copies"] == {"train": 4, "validation": 1}
    (warning,) = set(leaky["warnings"]) - set(clean["warnings"])
    assert warning.startswith("Dropped 4 train documents with a copy or a near copy in validation or test")


def test_an_old_prepared_corpus_keeps_its_splits_but_a_new_study_of_it_drops_the_copies(run, tmp_path):
    folder = tmp_path / "prepared"
    description = leadsum.prepare(leaky_corpus(tmp_path / "c"), folder, processes=1).description
    for file in [*folder.glob("*/copy.*"), *folder.glob("*/group.*")]:
        file.unlink()
    (folder / "corpus.json").write_text(json.dumps(description | {"format": 2}))
    assert [len(Corpus(folder).split(name)) for name in SPLITS] == [100, 41, 40]
    assert leadsum.audit(folder)["checks"]["duplicates"]["documents"] == 10
    run(STUDY, folder, until="prepare")
    (stage,) = tmp_path.glob("study/stages/prepare/*")
    assert [len(Corpus(stage).split(name)) for name in SPLITS] == [96, 40, 40]


def test_a_study_draws_its_splits_by_group_also_from_a_prepared_corpus(run, tmp_path):
    documents = sample_documents(train=60, validation=0, test=0)
    data = write_corpus(
        tmp_path / "c", (replace(d, fields={"firm": n % 10}) for n, d in enumerate(documents))
    )
    leadsum.prepare(data, tmp_path / "plain", processes=1)
    leadsum.prepare(data, tmp_path / "grouped", group_field="firm", processes=1)
    for number, (source, field) in enumerate([("c", "firm"), ("plain", "firm"), ("grouped", None)]):
        out = tmp_path / f"study{number}"
        run(STUDY, tmp_path / source, out, settings={"data.group_field": field}, until="prepare")
        (stage,) = out.glob("stages/prepare/*")
        splits = Corpus(stage).division().splits.values()
        assert [len({s.document(i).fields["firm"] for i in range(len(s))}) for s in splits] == [8, 1, 1]
