import bz2
import gzip
import json
import lzma
import pickle
import subprocess
import sys

import pytest
from pyarrow import ipc

from tests.unit.corpus import reader_samples as samples
from tests.unit.corpus.reader_samples import EXPECTED, ROWS, as_csv, as_json_lines, contents, write
from trainables.corpus.readers import ReadOptions, read_corpus, sources
from trainables.errors import InputError

LISTS = [{"text": article, "summary": summary} for article, summary in EXPECTED]
FORMS = {
    "json lines": as_json_lines(),
    "json array": json.dumps(ROWS),
    "pretty objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped array": json.dumps({"version": 1, "data": ROWS}),
    "pandas columns": json.dumps({name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]}),
    "sentence lists": as_json_lines(LISTS),
    "marked lists": as_json_lines({"text": a, "abstract": [f"<S> {s} </S>" for s in b]} for a, b in EXPECTED),
    "token lists": as_json_lines({"src": [s.split() for s in a], "tgt": b} for a, b in EXPECTED),
    "source and target": as_json_lines({"source": a, "target": b} for a, b in EXPECTED),
    "joined files": "".join("\ufeff" + as_json_lines([row]) for row in ROWS),
    "csv": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "unquoted tabs": "".join("\t".join(cells) + "\n" for cells in samples.as_cells()),
    "crlf": as_csv(newline="\r\n"),
    "cr": as_csv(newline="\r"),
    "title and blank rows": "Export, March\nSummary\n\n,\n" + as_csv(newline="\n\n") + ",\n",
    "repeated header": as_csv(ROWS[:1]) + as_csv(ROWS[1:]),
    "code fence": f"```csv\n{as_csv()}```\n",
    "capitals": as_csv().replace("article,highlights", " Article Text,HIGHLIGHTS "),
    "printed lists": as_csv(LISTS),
    "numpy lists": as_csv(
        [{k: "[" + "\n ".join(map(repr, v)) + "]" for k, v in row.items()} for row in LISTS]
    ),
    **{name: as_csv().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le")},
    "cp1252": ("The café’s “menu” – it’s this year’s\n" + as_csv()).encode("cp1252"),
    **{module.__name__: module.compress(as_csv().encode()) for module in (gzip, bz2, lzma)},
    "excel": samples.as_excel(
        Notes=[["Summary"], ["of our work"]], Data=[["Title"], [], *samples.as_cells()]
    ),
    "parquet": samples.as_parquet(),
    "arrow stream": samples.as_arrow(),
    "arrow file": samples.as_arrow(ipc.new_file),
    "tf.Example": samples.as_examples(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_told_by_its_content(tmp_path, form):
    assert contents(write(tmp_path / "corpus", FORMS[form])) == EXPECTED


def test_a_story(tmp_path):
    [story] = read_corpus(
        write(tmp_path / "ab.story", "It rained.\n\nWe left.\n\n@highlight\n\nRain\n\n@highlight\n\nGone")
    )
    assert (story.id, story.sentences, story.reference) == (
        "ab",
        ["It rained.", "We left."],
        ["Rain", "Gone"],
    )


@pytest.mark.parametrize("form", [as_csv, as_json_lines, json.dumps])
def test_a_book_fits_in_one_cell(tmp_path, form):
    rows = [{"text": "the dog barked . " * 20_000, "summary": "Noise."}]
    assert contents(write(tmp_path / "book", form(rows))) == [(["the dog barked ."] * 20_000, ["Noise."])]


def test_ids_splits_and_other_fields(tmp_path):
    extras = [
        {"Split": "Dev", "source": "cnn", "year": 2015, "html": "x" * 999, "tags": ["a"]},
        {"Split": "TRAIN", "ID": 7.0},
        {"Split": "train", "ID": None},
        {"Split": "spare"},
    ]
    path = write(tmp_path / "all.jsonl", as_json_lines(ROWS[0] | extra for extra in extras))
    assert [(document.id, document.split, document.fields) for document in read_corpus(path)] == [
        ("0", "validation", {"source": "cnn", "year": "2015"}),
        ("7", "train", {}),
        ("1", "train", {}),
        ("0", None, {"Split": "spare"}),
    ]


def test_records_without_text_or_summary_are_kept_empty(tmp_path):
    rows = [{"text": "A."}, {"text": None, "summary": "B."}, {"text": "C.", "summary": float("nan")}]
    assert contents(write(tmp_path / "a.jsonl", as_json_lines(rows))) == [
        (["A."], []),
        ([], ["B."]),
        (["C."], []),
    ]


def test_named_fields(tmp_path):
    path = write(tmp_path / "a.txt", "Nr;Inhalt;Kurz;text\nx1;Es regnet.;Regen.;no\n")
    [document] = read_corpus(path, ReadOptions(text_field="inhalt", summary_field="Kurz", id_field="nr"))
    assert (document.id, document.sentences, document.reference) == ("x1", ["Es regnet."], ["Regen."])


def test_half_an_emoji_becomes_a_question_mark(tmp_path):
    path = write(tmp_path / "a.jsonl", r'{"text": ["\ud83d\ude00 \ud83d"], "summary": "x"}')
    assert contents(path) == [(["😀 ?"], ["x"])]


REFUSALS = [
    ("a.jsonl", as_json_lines() + '{"article": "cut\n' + as_json_lines(), r"a.jsonl, line 3: damaged JSON"),
    ("a.json", json.dumps(ROWS)[:-1], "ends before its JSON array is closed"),
    ("a.jsonl", as_json_lines() + "7\n", "line 3: a record must be a JSON object, got 7"),
    ("a.jsonl", '{"text": {"a": 1}, "summary": ""}', "line 1: expected text or a list"),
    ("a.jsonl", '{"text": ' + "[" * 100_000, "nested"),
    ("a.jsonl", '{"source": "cnn", "summary": "A."}', "no text field. The fields are: 'source', 'summary'"),
    ("a.csv", "text,title\na,b\n", "no summary field. The fields are: 'text', 'title'.*--summary-field"),
    ("a.csv", "text,body,summary\na,b,c\n", "could be any of 'text', 'body'.*--text-field"),
    ("a.csv", "text,text,summary\na,b,c\n", "two columns are called 'text'"),
    ("a.csv", 'text,summary\n"a\nb",c\n"open,d\ne,f\n', "a.csv, line 4: damaged row"),
    ("a.csv", "text,summary\na,b\nYes, no,c\n", "line 3: the header has 2 columns but this row has 3"),
    ("a.csv", (b"text,summary\n" + (b"a" * 997 + b",b\n") * 1100 + b"caf\xe9,b\n"), "line 1102.*UTF-8"),
    ("a.csv", "text,summary\n", "holds no documents"),
    ("a.txt", "Only an article.", "not a corpus"),
    ("a.gz", gzip.compress(as_json_lines().encode())[:-12], "Cannot read .*a.gz"),
    ("a.bin", samples.as_examples()[:-3], "record 2: the file ends"),
    ("a.parquet", samples.as_parquet()[:-20], "a.parquet is damaged"),
    ("a.zip", samples.as_zip({"a": "b"}).replace(b"\x14\0", b"\xff\0"), "Cannot read .*zip file version"),
    ("a.pt", pickle.dumps(ROWS), "is a pickle"),
]


@pytest.mark.parametrize(("name", "data", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_a_refusal_names_its_cause(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        contents(write(tmp_path / name, data))


@pytest.mark.parametrize("start", ['{"text": "', "text,summary\n"])
def test_an_endless_record_is_refused(tmp_path, start):
    with pytest.raises(InputError, match="at most 20,000,000 characters"):
        contents(write(tmp_path / "a.csv", start + "a" * (sources.MAX_RECORD + 9)))


def test_split_sentences_are_read_without_heavy_imports(tmp_path):
    code = "import sys, trainables.corpus.readers as r; list(r.read_corpus(sys.argv[1])); print(*sys.modules)"
    path = write(tmp_path / "a.jsonl", as_json_lines(LISTS))
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert not {"pyarrow", "openpyxl", "sentencex", "numpy"} & set(modules)


def test_accents_after_a_megabyte_without_any(tmp_path):
    rows = [{"text": ["a" * 1000], "summary": ["b"]}] * 1100 + LISTS
    assert contents(write(tmp_path / "a.jsonl", as_json_lines(rows)))[1100:] == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Сегодня в Москве идёт сильный дождь."), ("gb18030", "今天北京的天气很好。")],
)
def test_national_windows_encodings(tmp_path, encoding, text):
    path = write(tmp_path / "a.csv", f"text,summary\n{text},{text}\n".encode(encoding))
    assert contents(path) == [([text], [text])]
