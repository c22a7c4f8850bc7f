import json
import shutil

import pytest

from leadsum.corpora import prepare
from orchestrator.storage.corpora import open_corpus, source_fingerprint
from tests.integration.cli.samples import records, write_lines
from trainables.corpus import preparing
from trainables.corpus.store import Corpus
from trainables.errors import InputError


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("[!.]*") if f.is_file()}


def test_the_command_counts_documents_and_summaries(command, corpus, tmp_path):
    printed = command("prepare", corpus, "--out", tmp_path / "[red] out")
    assert "[red] out is ready. Documents: all 20; 0 skipped." in printed
    assert "400 summaries" in printed  # 20 × C(6, 3)


def test_unchanged_input_is_not_read_again(corpus, tmp_path, monkeypatch):
    first, cached = prepare(corpus, tmp_path / "out"), open_corpus(corpus)
    monkeypatch.delattr("orchestrator.storage.corpora.read_corpus")
    assert prepare(corpus, tmp_path / "out").parts == first.parts
    (tmp_path / "moved").mkdir()
    assert open_corpus(shutil.copy(corpus, tmp_path / "moved")).folder == cached.folder


def test_changed_input_replaces_the_corpus_and_nothing_else(corpus, tmp_path):
    prepare(corpus, tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    write_lines(corpus, records(5, split="test"))
    assert prepare(corpus, tmp_path / "out").parts["test"]["documents"] == 5
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"corpus.json", "notes.txt", "test"}


@pytest.mark.parametrize("name", ["thesis.tex", "corpus.json", "train/a.jsonl"])
def test_a_foreign_folder_is_left_alone(corpus, tmp_path, name):
    write_lines(tmp_path / "out" / name, [{"format": 1}])
    with pytest.raises(InputError, match="holds other files"):
        prepare(corpus, tmp_path / "out")
    assert contents(tmp_path / "out") == {name: b'{"format": 1}\n'}


def test_bad_input_keeps_the_earlier_corpus(corpus, tmp_path):
    before = contents(prepare(corpus, tmp_path / "out").folder)
    corpus.write_text(write_lines(corpus, records(300)).read_text() + "{broken")
    with pytest.raises(InputError, match="line 301"):
        prepare(corpus, tmp_path / "out")
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("left", [".corpus.partial/all/words.values", ".leadsum-corpus"])
def test_an_interrupted_attempt_is_started_over(corpus, tmp_path, left):
    write_lines(tmp_path / "out" / left, ["junk"])
    assert contents(prepare(corpus, tmp_path / "out").folder) == contents(open_corpus(corpus).folder)


def test_a_damaged_corpus_is_made_again(corpus, tmp_path):
    before = contents(prepare(corpus, tmp_path / "out").folder)
    (tmp_path / "out/all/words.values").write_bytes(b"")
    assert contents(prepare(corpus, tmp_path / "out").folder) == before


def test_blank_documents_are_counted_and_named(tmp_path, caplog):
    blanks = [{"id": "x", "article": "", "summary": "A."}, {"id": "y", "article": "A.", "summary": "..."}]
    assert len(open_corpus(write_lines(tmp_path / "c.jsonl", records(2) + blanks)).part("all")) == 2
    assert "Skipped 2 documents: x (no text), y (no summary)." in caplog.text


def test_a_fingerprint_follows_content_and_split(corpus, tmp_path):
    renamed, train, test = (shutil.copy(corpus, tmp_path / f"{n}.jsonl") for n in ("b", "train", "test"))
    edited = write_lines(tmp_path / "c.jsonl", records(19))
    assert source_fingerprint(renamed) == source_fingerprint(corpus)
    assert len({source_fingerprint(path) for path in (corpus, train, test, edited)}) == 4


def test_a_prepared_folder_must_agree_with_what_is_asked(corpus, tmp_path):
    out = prepare(corpus, tmp_path / "out", sentences=2).folder
    assert open_corpus(out, tokenizer="auto", limit=None).sentences == 2
    with pytest.raises(InputError, match="sentences=2, not 3"):
        open_corpus(out, sentences=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sentences": 0}, "1 ≤ sentences"),
        ({"limit": 0}, "limit must be at least 1"),
        ({"tokenizer": "englsh"}, "Did you mean 'english'"),
        ({"text_field": "body"}, "no field 'body'"),
        ({"processes": 0}, "processes must be at least 1"),
    ],
)
def test_bad_options_are_named(corpus, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        prepare(corpus, tmp_path / "out", **options)


def test_the_output_cannot_lie_in_the_data(corpus):
    with pytest.raises(InputError, match="outside the data"):
        prepare(corpus.parent, corpus.parent / "out")


def test_two_processes_write_the_same_bytes_as_one(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "CHUNK", 2)
    one, two = (prepare(corpus, tmp_path / str(n), processes=n).folder for n in (1, 2))
    assert contents(one) == contents(two)
    assert json.loads((two / "corpus.json").read_text())["parts"] == Corpus(one).parts


def test_auto_is_resolved_and_unread_text_is_reported(command, corpus, tmp_path, caplog):
    printed = command(
        "prepare", corpus, "--out", tmp_path / "a", "--sentences", "auto", "--max-sentences", "auto"
    )
    advised = open_corpus(tmp_path / "a", sentences="auto", max_sentences="auto")
    assert f"call for summaries of {advised.sentences} sentence" in printed
    assert advised.max_sentences == 5000
    prepare(corpus, tmp_path / "b", max_sentences=4)
    assert "in 20 of 20 documents (100%): 40 of 120 sentences" in caplog.text
    with pytest.raises(InputError, match="sentences=3, not auto"):
        open_corpus(tmp_path / "b", sentences="auto")
