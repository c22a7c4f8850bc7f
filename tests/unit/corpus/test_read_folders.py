"""Corpora of one document a file, with the summaries in a folder of their own."""

import gzip

import pytest

from tests import CASES
from tests.unit.corpus.reader_samples import as_json_lines, as_tar, as_zip, contents, write
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus
from trainables.corpus.readers import ReadOptions, read_corpus, read_inputs
from trainables.errors import InputError

ARTICLE, SUMMARY = "The roof leaks. We left.", "It leaks."
PAIR = (["The roof leaks.", "We left."], ["It leaks."])


def laid_out(folder, articles, summaries):
    for name, text in (dict.fromkeys(articles, ARTICLE) | dict.fromkeys(summaries, SUMMARY)).items():
        write(folder / name, text)
    return folder


def test_the_reported_case():
    documents = list(read_corpus(CASES / "paired-folders"))
    assert [
        (d.id, len(d.sentences), d.sentences[0].split()[2], d.reference[0].split()[1]) for d in documents
    ] == [
        ("001", 5, "library", "library"),
        ("002", 5, "clinic", "clinic"),
        ("003", 5, "school", "school"),
    ]


@pytest.mark.parametrize(
    ("article", "summary", "expected"),
    [
        ("News Articles/sport/1.txt", "Summaries/sport/1.txt", ("sport/1", None)),
        ("test/ects/A_q1.txt", "test/gt_summaries/A_q1.txt", ("A_q1", "test")),
        ("judgement/dev/1.txt", "summary/dev/1.txt", ("dev/1", "validation")),
        ("train_docs/1", "train_abstracts/1.txt", ("1", "train")),
        ("source/v1.2.txt", "target/v1.2.md", ("v1.2", None)),
        ("source/train.txt", "target/train.txt", ("0", "train")),
    ],
)
def test_usual_layouts(tmp_path, article, summary, expected):
    [document] = read_corpus(laid_out(tmp_path, [article], [summary]))
    assert (document.id, document.split) == expected
    assert (document.sentences, document.reference) == PAIR


def test_splits_may_share_names(tmp_path):
    names = [f"{split}_{{}}/1.txt" for split in ("test", "train")]
    laid_out(
        tmp_path, [name.format("articles") for name in names], [name.format("summaries") for name in names]
    )
    assert [document.split for document in read_corpus(tmp_path)] == ["train", "test"]


def test_a_topic_is_no_split(tmp_path):
    names = ["driving-test.txt", "roof.txt"]
    laid_out(
        tmp_path, [f"train/docs/{name}" for name in names], [f"train/summaries/{name}" for name in names]
    )
    for path in (tmp_path, tmp_path / "train"):
        assert [document.split for document in read_corpus(path)] == ["train", "train"]


@pytest.mark.parametrize("pack", [as_zip, as_tar])
def test_in_an_archive(tmp_path, pack):
    archive = write(tmp_path / "corpus", pack({"c/texts/1.txt": ARTICLE, "c/summaries/1.txt": SUMMARY}))
    assert contents(archive) == [PAIR]


def test_articles_of_any_format(tmp_path):
    write(tmp_path / "articles/1.md.gz", gzip.compress(b"The *roof* leaks.\n\nWe left."))
    write(tmp_path / "articles/2.srt", f"1\n00:00:01,000 --> 00:00:03,000\n{ARTICLE}\n")
    write(tmp_path / "articles/3.eml", f"From: a@example.org\nContent-Type: text/plain\n\n{ARTICLE}\n")
    assert contents(laid_out(tmp_path, [], [f"summaries/{n}.txt" for n in (1, 2, 3)])) == [PAIR] * 3
    assert [document.times for document in read_inputs(tmp_path / "articles")] == [None, [1, 1], None]
    with pytest.raises(InputError, match=r"1\.md\.gz is not a corpus.*summaries/"):
        contents(tmp_path / "articles")


def test_a_file_with_no_partner_is_counted_and_named(tmp_path):
    data = laid_out(
        tmp_path / "data", ["articles/a.txt", "articles/b.txt"], ["summaries/a.txt", "summaries/c.md"]
    )
    corpus = write_corpus(read_corpus(data), tmp_path / "prepared", Preparation())
    skipped = [(entry["id"], entry["reason"]) for entry in corpus.description["skipped"]]
    assert skipped == [("b", "no summary"), ("c", "no text")]


def test_only_the_articles_are_summarised(caplog):
    assert [document.id for document in read_inputs(CASES / "paired-folders")] == ["001", "002", "003"]
    assert "summaries/001.txt are taken for references" in caplog.text


def test_folders_that_share_a_name_by_chance_are_no_pair(tmp_path):
    names = ["guide/index.txt", "guide/a.txt", "guide/b.txt", "reference/index.txt"]
    laid_out(tmp_path, [*names, "reference/c.txt", "reference/d.txt"], [])
    assert len(list(read_inputs(tmp_path))) == 6


def test_files_of_records_are_never_paired(tmp_path):
    for folder in ("gold", "silver"):
        write(tmp_path / folder / "a.jsonl", as_json_lines([{"text": ARTICLE, "summary": SUMMARY}]))
    assert contents(tmp_path) == [PAIR] * 2


@pytest.mark.parametrize(
    ("articles", "summaries", "message", "options"),
    [
        (
            ["full/1.txt", "short/1.txt"],
            ["summaries/1.txt"],
            "'full', 'short'.*--text-field",
            {"text_field": "full"},
        ),
        (
            ["docs/1.txt", "tldr/1.txt"],
            ["summaries/1.txt"],
            "--summary-field",
            {"summary_field": "summaries"},
        ),
        (["Urteile/1.txt"], ["Leitsätze/1.txt"], "--summary-field", {"summary_field": "Leitsätze"}),
        (["abstracts/1.txt"], ["tldr/1.txt"], "--text-field", {"text_field": "abstracts"}),
    ],
)
def test_the_options_name_the_folders(tmp_path, articles, summaries, message, options):
    with pytest.raises(InputError, match=message):
        contents(laid_out(tmp_path, articles, summaries))
    assert contents(tmp_path, **options) == [PAIR]


def test_two_files_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"1\.md and .*1\.txt have the same name"):
        list(read_corpus(laid_out(tmp_path, ["docs/1.md", "docs/1.txt"], ["summaries/1.txt"]), ReadOptions()))
