"""Several references, and fields inside fields."""

import json

import pytest

from tests import CASES
from tests.unit.corpus.reader_samples import as_csv, as_json_lines, contents, write
from trainables.corpus.readers import ReadOptions, read_corpus, read_inputs, read_summaries
from trainables.errors import InputError

ONE, TWO = "Dogs bark. Cats sleep.", "Birds sing."
BOTH = [["Dogs bark.", "Cats sleep."], ["Birds sing."]]


def test_a_list_under_references_holds_alternatives():
    [summary] = read_summaries(CASES / "two-references.references.jsonl", role="reference")
    assert summary.sentences == ["The ferry stops running in winter."]
    assert summary.alternatives == (["No boats cross the bay from December to March."],)


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        ({"references": [ONE, TWO]}, {}, BOTH),
        ({"References": BOTH}, {}, BOTH),
        ({"references": ["", ONE, None, TWO]}, {}, BOTH),
        ({"references": ONE}, {}, BOTH[:1]),
        ({"references": []}, {}, [[]]),
        ({"summary": [ONE, TWO]}, {}, [[ONE, TWO]]),
        ({"summary": [ONE, TWO]}, {"references_field": "summary"}, BOTH),
        ({"tldrs": [ONE, TWO]}, {"references_field": "tldrs"}, BOTH),
        ({"summary": ONE, "other_summaries": [TWO]}, {"references_field": "other_summaries"}, BOTH),
        ({"summary": ONE, "second": TWO}, {"references_field": "second"}, BOTH),
        ({"abstract": ONE, "references": ["Okoro, 2011"]}, {"summary_field": "abstract"}, BOTH[:1]),
        ({"gists": [{"en": ONE}, {"en": TWO}]}, {"references_field": "gists.en"}, BOTH),
    ],
)
def test_both_readers_find_the_same_references(tmp_path, fields, options, expected):
    path = write(tmp_path / "a.jsonl", as_json_lines([{"text": "Rain fell."} | fields]))
    [document] = read_corpus(path, ReadOptions(**options))
    [summary] = read_summaries(path, ReadOptions(**options), role="reference")
    assert [document.reference, *document.alternatives] == expected
    assert [summary.sentences, *summary.alternatives] == expected


def test_alternatives_printed_into_a_cell(tmp_path):
    [document] = read_corpus(write(tmp_path / "a.csv", as_csv([{"text": "A.", "references": [ONE, TWO]}])))
    assert [document.reference, *document.alternatives] == BOTH


def test_a_prediction_is_never_one_of_its_own_references(tmp_path):
    path = write(tmp_path / "a.jsonl", as_json_lines([{"prediction": "Ours.", "golds": [ONE, TWO]}]))
    options = ReadOptions(references_field="golds")
    [reference] = read_summaries(path, options, role="reference")
    assert [reference.sentences, *reference.alternatives] == BOTH
    assert read_summaries(path, options, role="prediction")[0].sentences == ["Ours."]


NESTED = {"meta": {"key": 7}, "item": {"body": ONE, "gist": TWO, "parts": [{"p": ONE}, {"p": TWO}]}}


@pytest.mark.parametrize("text", [as_json_lines([NESTED]), json.dumps({"data": [NESTED]})])
def test_nested_fields(tmp_path, text):
    options = ReadOptions(text_field="item.body", summary_field="item.gist", id_field="meta.key")
    [document] = read_corpus(write(tmp_path / "a.json", text), options)
    assert (document.id, [document.sentences, document.reference]) == ("7", BOTH)


def test_a_nested_field_in_a_list(tmp_path):
    path = write(tmp_path / "a.jsonl", as_json_lines([NESTED]))
    found = contents(path, text_field="item.parts.p", summary_field="item.parts.1.p")
    assert found == [(BOTH[0] + BOTH[1], BOTH[1])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text_field": "item.bdy", "summary_field": "item.gist"}, "no field 'item.bdy'"),
        ({"text_field": "item", "summary_field": "item.gist"}, "Name a nested field with a dot"),
        ({"text_field": "item.body", "references_field": "golds"}, "no field 'golds'.*--references-field"),
    ],
)
def test_a_wrong_name_is_reported(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        contents(write(tmp_path / "a.jsonl", as_json_lines([NESTED])), **options)


@pytest.mark.parametrize(
    ("name", "field", "lengths"),
    [("nested-sections.jsonl", "sections.text", [3, 2]), ("nested-turns.jsonl", "turns.content", [3, 2])],
)
def test_a_record_with_a_list_of_parts_is_one_document(name, field, lengths):
    documents = read_inputs(CASES / name, ReadOptions(text_field=field))
    assert [len(document.sentences) for document in documents] == lengths
    with pytest.raises(InputError, match=f"--text-field {field}"):
        list(read_inputs(CASES / name))


PARTS = [{"who": "Ann", "text": ONE}, {"who": "Bo", "text": None}, {"who": "Cy", "text": TWO}]


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"messages": PARTS}, "messages.text"),
        ({"titel": "Tiere", "abschnitte": PARTS}, "abschnitte.text"),
        ({"id": 1, "documents": PARTS}, "documents.text"),
        ({"transcript": [{"at": "0:01", "said": ONE}, {"at": "0:09", "said": TWO}]}, "transcript.said"),
        ({"chapters": [{"text": ONE, "summary": "Pets."}, {"text": TWO, "summary": ""}]}, "chapters.text"),
        ({"sections": [{"paragraphs": PARTS[:2]}, {"paragraphs": PARTS[2:]}]}, "sections.paragraphs.text"),
        ({"paper": {"body_text": PARTS}}, "paper.body_text.text"),
    ],
)
@pytest.mark.parametrize("records", [1, 2])
def test_parts_never_become_documents(tmp_path, record, field, records):
    path = write(tmp_path / "a.json", json.dumps(record, indent=1) * records)
    documents = read_inputs(path, ReadOptions(text_field=field))
    assert [document.sentences for document in documents] == [BOTH[0] + BOTH[1]] * records
    with pytest.raises(InputError, match=f"--text-field {field}"):
        list(read_inputs(path))


def test_each_of_several_threads_is_one_document(tmp_path):
    path = write(tmp_path / "a.jsonl", as_json_lines([{"thread": "Pets", "posts": PARTS}] * 2))
    with pytest.raises(InputError, match=r"--text-field posts\.text"):
        list(read_inputs(path))


@pytest.mark.parametrize(("key", "field"), [("articles", None), ("test", None), ("nachrichten", "text")])
def test_a_list_of_documents_is_still_entered(tmp_path, key, field):
    path = write(tmp_path / "a.json", json.dumps({"status": "ok", key: [{"text": ONE}, {"text": TWO}]}))
    assert [document.sentences for document in read_inputs(path, ReadOptions(text_field=field))] == BOTH


def test_numbered_splits_are_refused_with_their_values(tmp_path):
    with pytest.raises(InputError, match=r"numbered-splits.csv: the field 'split' holds '0', '1', '2',"):
        contents(CASES / "numbered-splits.csv")
    assert len(list(read_inputs(CASES / "numbered-splits.csv"))) == 12
    assert len(list(read_corpus(CASES / "numbered-splits.csv", check_splits=False))) == 12
    rows = [{"text": ONE, "summary": TWO, "Split": number} for number in (1, 2.0, None, 3)]
    with pytest.raises(InputError, match="'Split' holds '1', '2', '3',"):
        contents(write(tmp_path / "a.jsonl", as_json_lines(rows)))


@pytest.mark.parametrize(
    ("field", "values", "named"),
    [("split", ["train", "holdout", "eval"], "'eval', 'holdout'"), ("subset", [1, 2, 2], "'1', '2'")],
)
def test_other_values_that_name_no_split_get_a_warning(tmp_path, caplog, field, values, named):
    rows = [{"text": ONE, "summary": TWO, field: value} for value in values]
    assert len(contents(write(tmp_path / "a.csv", as_csv(rows)))) == 3
    assert f"the field {field!r} holds {named}, and that names no split" in caplog.text
