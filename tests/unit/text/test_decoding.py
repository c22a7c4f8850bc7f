"""Encodings, compression and streamed JSON."""

import json

import pytest
from xopen import xopen

from search_spaces.loading import read_yaml
from tests import CASES
from tests.unit.corpus.reader_samples import EXPECTED, ROWS, as_csv, as_json_lines, contents, write
from trainables.corpus.readers import ReadOptions, read_inputs, read_summaries
from trainables.errors import InputError

NATIONAL = {
    "cp1250": "Rzeka wylała w poniedziałek w Łodzi, a mieszkańcy śpią w szkołach.",
    "koi8-r": "Река вышла из берегов в понедельник, и жители спят в школах.",
    "shift_jis": "月曜日に川が氾濫し、住民は学校で眠っています。",
    "euc-kr": "월요일에 강이 범람하여 주민들은 학교에서 잠을 자고 있습니다.",
}


def test_a_polish_spreadsheet_is_read_as_written():
    assert contents(CASES / "cp1250.csv")[0][0][0] == "Rzeka wylała w poniedziałek w Łodzi."


@pytest.mark.parametrize(("encoding", "text"), NATIONAL.items(), ids=NATIONAL)
def test_every_reader_detects_national_encodings(tmp_path, encoding, text):
    table = write(tmp_path / "a.csv", as_csv([{"text": text, "summary": text}]).encode(encoding))
    lines = write(tmp_path / "a.txt", text.encode(encoding))
    assert contents(table) == [([text], [text])]
    assert next(read_inputs(lines)).sentences == [text]
    assert read_summaries(lines, role="reference")[0].sentences == [text]
    assert read_yaml(write(tmp_path / "a.yaml", f"name: {text}".encode(encoding))) == {"name": text}


def test_a_given_encoding_overrides_the_guess_in_every_reader(tmp_path):
    text, options = "Tea costs £5.", ReadOptions(encoding="cp850")
    source, target = (write(tmp_path / name, text.encode("cp850")) for name in ("a.source", "a.target"))
    assert contents(source, encoding="cp850") == [([text], [text])]
    assert read_summaries(target, options, role="reference")[0].sentences == [text]
    assert read_yaml(write(tmp_path / "a.yaml", f"name: {text}".encode("cp850")), "cp850") == {"name": text}
    assert contents(write(tmp_path / "a.csv", as_csv().encode("cp1252")), encoding="cp1252") == EXPECTED
    assert contents(write(tmp_path / "a", as_json_lines().encode("utf-8-sig")), encoding="utf-8") == EXPECTED


def test_a_guess_is_announced_once(tmp_path, caplog):
    for name in ("a.csv", "b.csv"):
        write(tmp_path / name, (CASES / "cp1250.csv").read_bytes())
    contents(tmp_path)
    assert caplog.text.count("as cp1250") == 1


@pytest.mark.parametrize("name", ["cp-1250x", "base64", "idna", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="no encoding called"):
        ReadOptions(encoding=name)


def test_bytes_that_do_not_decode_are_located(tmp_path):
    with pytest.raises(InputError, match=r"cp1250.csv, line 2: these bytes are not utf-8.*--encoding"):
        contents(CASES / "cp1250.csv", encoding="utf-8")
    with pytest.raises(InputError, match=r"a\.yaml: these bytes are not utf-8"):
        read_yaml(write(tmp_path / "a.yaml", b"name: caf\xe9"), "utf-8")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compression_is_told_by_content_and_damage_is_reported(tmp_path, suffix):
    path = tmp_path / f"a.jsonl.{suffix}"
    with xopen(path, "wb", threads=0) as file:
        file.write(as_json_lines().encode())
    packed = path.read_bytes()
    assert contents(write(tmp_path / "nameless", packed)) == EXPECTED
    assert contents(write(path, as_json_lines())) == EXPECTED
    with pytest.raises(InputError, match="Cannot read"):
        contents(write(path, packed[:12] + b"\xff" * 40))


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_may_hold_what_python_writes(tmp_path, indent):
    rows = [{"id": 10**25, "text": ["[1, NaN] \ud83d \udc00 😀"], "summary": float("nan")}]
    assert contents(write(tmp_path / "a.json", json.dumps(rows, indent=indent))) == [
        (["[1, NaN] ? ? 😀"], [])
    ]


def test_damage_in_an_array_is_located(tmp_path):
    text = json.dumps(ROWS, indent=1).replace('"highlights": "Nobody', '"highlights" "Nobody')
    with pytest.raises(InputError, match=r"a\.json, line 8: damaged JSON.*near.*Nobody"):
        contents(write(tmp_path / "a.json", text))


def test_a_comma_may_follow_the_last_record(tmp_path):
    lines = as_json_lines().replace("\n", ",\n")
    assert contents(write(tmp_path / "a.json", f"[\n{lines}]")) == EXPECTED
    assert contents(write(tmp_path / "a.json", lines)) == EXPECTED


def test_no_value_is_lost_where_layouts_mix(tmp_path):
    text = as_json_lines() + json.dumps(ROWS) + json.dumps(ROWS[0], indent=1) + as_json_lines(ROWS[1:])
    assert contents(write(tmp_path / "a.json", text)) == EXPECTED * 3
