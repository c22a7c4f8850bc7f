import io
import json
import os
import sys

import pytest

from tests.unit.corpus.reader_samples import EXPECTED, as_csv, as_json_lines, as_parquet, write
from trainables.corpus.readers import ReadOptions, SummaryText, read_inputs, read_summaries
from trainables.errors import InputError

ARTICLES = [article for article, _ in EXPECTED]


@pytest.mark.parametrize(
    "lines",
    [
        ["[1] Rain fell.", "Roads shut."],
        ["Summary", "Rain fell, hard.", "Roads shut, too."],
        ["Rain fell.", "Story | Jane Doe"],
        ["Hello, text", "Goodbye, world"],
        ["{Draft} Rain fell."],
    ],
)
def test_plain_text_is_one_document(tmp_path, lines):
    [document] = read_inputs(write(tmp_path / "article.txt", "\n".join(lines)))
    assert (document.id, document.sentences, document.reference) == ("0", lines, [])


def test_a_folder_of_texts_is_a_document_each(tmp_path):
    for name in ("nuclear-test", "b", "a", "README"):
        write(tmp_path / f"{name}.txt", f"About {name}.")
    assert [document.id for document in read_inputs(tmp_path)] == ["a", "b", "nuclear-test"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "text\nA b.\nC d.\n"), ("a.source", "A b.\nC d.\n"), ("a", "id,text\n1,A b.\n2,C d.")],
)
def test_summaries_are_optional(tmp_path, name, text):
    assert [document.sentences for document in read_inputs(write(tmp_path / name, text))] == [
        ["A b."],
        ["C d."],
    ]


@pytest.mark.parametrize("data", [as_csv().encode("utf-16"), as_parquet()], ids=["csv", "parquet"])
def test_a_corpus_on_standard_input(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert [document.sentences for document in read_inputs("-")] == ARTICLES


def test_a_document_comes_before_the_pipe_is_closed(monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # reading too far then fails, and does not hang
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        documents = read_inputs(None)
        for article in ARTICLES:
            pipe.write(as_json_lines([{"text": article}]).encode())
            assert next(documents).sentences == article


SUMMARIES = [["Dogs bark.", "Cats sleep."], [], ['"Go," he said.']]
SUMMARY_FILES = [
    ("a.txt", 'Dogs bark.<q>Cats sleep.\n\n"Go," he said.\n'),
    ("a.target", 'Dogs bark. Cats sleep.\r\n\r\n"Go," he said.'),
    ("a.jsonl", as_json_lines(SUMMARIES)),
    ("a.txt", as_json_lines("\n".join(summary) for summary in SUMMARIES)),
    ("a.txt", as_json_lines({"highlights": summary} for summary in SUMMARIES)),
    ("a.json", as_json_lines(SUMMARIES)),
    ("a.json", json.dumps([" ".join(summary) for summary in SUMMARIES], indent=1)),
    ("a.json", json.dumps([{"summary": summary} for summary in SUMMARIES])),
    ("a.csv", as_csv([{"n": 1, "prediction": " ".join(summary)} for summary in SUMMARIES])),
]


@pytest.mark.parametrize(("name", "text"), SUMMARY_FILES)
def test_summaries_stay_aligned(tmp_path, name, text):
    summaries = read_summaries(write(tmp_path / name, text), role="prediction")
    assert [summary.sentences for summary in summaries] == SUMMARIES


def test_the_role_chooses_the_field(tmp_path):
    row = {"id": 4, "indices": [0, 2], "summary": ["Ours."], "reference": "Theirs.", "short": "Other."}
    path = write(tmp_path / "a.jsonl", as_json_lines([row]))
    assert read_summaries(path, role="prediction") == [SummaryText("4", ["Ours."], [0, 2])]
    assert read_summaries(path, role="reference")[0].sentences == ["Theirs."]
    assert read_summaries(path, ReadOptions(summary_field="short"), role="reference")[0].sentences == [
        "Other."
    ]


def test_bad_summaries_are_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.txt"):
        read_summaries(tmp_path / "absent.txt", role="reference")
    with pytest.raises(InputError, match="line 2: there is no summary field"):
        read_summaries(write(tmp_path / "a", '{"summary": "A."}\n{"title": "B."}'), role="reference")
    with pytest.raises(InputError, match=r"indices must be whole numbers from 0, got \[-1\]"):
        read_summaries(write(tmp_path / "a", '{"summary": "A.", "indices": [-1]}'), role="prediction")
