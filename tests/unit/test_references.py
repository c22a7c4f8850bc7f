"""Which documents a teacher labels, where the user's own references go, and how corrections are kept."""

import json
import random
from collections import Counter

import pytest

from orchestrator.storage import open_storage
from orchestrator.study.references import Labelling, _line, _update, varied_sample
from search_spaces.loading import load_study
from trainables.corpus.document import Document
from trainables.corpus.readers import read_corpus, read_documents
from trainables.errors import InputError

TEACHER = {"teacher.name": "m", "teacher.url": "http://127.0.0.1:9/v1"}  # which is never asked


def text(seed):
    rng = random.Random(seed)
    return " ".join(f"w{rng.randrange(3000)}" for _ in range(60)) + "."


def labelling(tmp_path, records, **settings):
    path = tmp_path / "documents.jsonl"
    path.write_text(
        "".join(json.dumps({"text": text(n)} | record) + "\n" for n, record in enumerate(records))
    )
    return Labelling.of(load_study("auto", TEACHER | settings), str(path))


def splits(found):
    return Counter(d.split for d in found.own), Counter(d.split for d, _ in found.sample)


@pytest.mark.parametrize("seed", range(3))
def test_the_sample_is_varied_nested_and_free_of_copies(seed):
    forms = [Document(f"form {n}", [text("form"), f"Number n{n}."]) for n in range(180)]
    others = [Document(f"other {n}", [text(n)]) for n in range(20)]
    documents = [*forms, *others, *others]
    sample = varied_sample(documents, 20, seed)
    assert sum(document.id.startswith("other") for document in sample) >= 15  # by chance, two
    assert varied_sample(documents, 500, seed)[:20] == sample
    assert len(varied_sample(documents, 500, seed)) == 200


def test_with_no_references_the_study_draws_the_splits(tmp_path):
    assert splits(labelling(tmp_path, [{"split": "test"}] * 250)) == ({}, {None: 200})


def test_the_user_s_references_go_to_test_and_validation_first(tmp_path, monkeypatch):
    records = [{"summary": "Mine."}] * 9 + [{}] * 20
    assert splits(labelling(tmp_path, records)) == ({"test": 5, "validation": 4}, {"train": 20})
    monkeypatch.setattr("orchestrator.study.references._MOST_HELD_OUT", 3)
    assert splits(labelling(tmp_path, records))[0] == {"test": 3, "validation": 3, "train": 3}


def test_the_user_s_splits_and_groups_are_kept_apart(tmp_path):
    records = [
        {"summary": "Mine.", "split": "test", "firm": "a"},
        {"split": "test", "firm": "b"},
        *[{"summary": "Mine.", "split": "train", "firm": "c"}] * 2,
        *[{"split": "train", "firm": firm} for firm in "acdd"],
    ]
    found = labelling(tmp_path, records, **{"data.group_field": "firm"})
    assert splits(found) == ({"test": 1, "validation": 2}, {"train": 2})
    assert {document.fields["firm"] for document, _ in found.sample} == {"d"}


def test_a_reference_that_a_model_wrote_is_not_the_user_s_own(tmp_path):
    found = labelling(tmp_path, [{"summary": "Its.", "model_labelled_by": "m"}] * 4 + [{}] * 4)
    assert splits(found) == ({None: 4}, {None: 4})


@pytest.mark.parametrize(
    ("records", "settings", "message"),
    [
        ([{"summary": "Mine."}] * 3, {}, "No document lacks a summary"),
        ([{"gist": "Mine."}, {}], {"data.summary_field": "gsit"}, "a summary in the field 'gsit'"),
        ([{"summary": "A.", "abstract": "B."}, {}], {}, "could be any of"),
    ],
)
def test_a_corpus_that_would_be_labelled_by_mistake_is_refused(tmp_path, records, settings, message):
    with pytest.raises(InputError, match=message):
        labelling(tmp_path, records, **settings)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_corpus_with_no_summaries_is_offered_a_teacher(tmp_path, name):
    (tmp_path / name).write_text("text\nIt rained. It stopped.\n" if "csv" in name else "It rained all day.")
    with pytest.raises(InputError, match="--teacher NAME"):
        list(read_corpus(tmp_path / name))
    assert len(list(read_documents(tmp_path / name))) == 1


def test_a_line_is_read_back_whatever_other_fields_its_document_has(tmp_path):
    fields = {"body": "x", "abstract": "y", "id": "z", "source": "BBC"}
    document = Document("7", ["Ä\u2028b.", "C."], ["One."], fields, "test", (["Two."],))
    (tmp_path / "r.jsonl").write_bytes(_line(document, None))
    (read,) = read_corpus(tmp_path / "r.jsonl")
    assert (read.id, read.split, read.fields, len(read.sentences)) == ("7", "test", {"source": "BBC"}, 2)
    assert [read.reference, *read.alternatives] == [["One."], ["Two."]]


def test_corrections_outlive_a_rerun_and_new_answers(tmp_path):
    storage, path = open_storage(tmp_path), tmp_path / "references.jsonl"

    def write(names, summary):
        _update(storage, [_line(Document(name, [name]), None, summary) for name in names])
        return {(r := json.loads(line))["id"] + r["summary"] for line in path.read_text().splitlines()}

    write("abc", "1")
    a, _, c = path.read_bytes().splitlines()
    path.write_bytes(edited := c + b"\r\n" + a.replace(b'"1"', b'"mine"'))
    assert write("abc", "1") == {"amine", "c1"}
    assert path.read_bytes() == edited
    assert write("abcd", "2") == {"amine", "c2", "d2"}
    assert write("d", "2") == {"amine", "d2"}
    assert write("abcd", "3") == {"amine", "c3", "d3"}
    path.unlink()
    assert write("ab", "3") == {"a3", "b3"}
