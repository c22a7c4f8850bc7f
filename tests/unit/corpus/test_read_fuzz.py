import contextlib
import gzip
import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.corpus import reader_samples as samples
from tests.unit.corpus.reader_samples import contents, write
from trainables.corpus.readers import json_files, read_corpus, read_inputs, read_summaries
from trainables.errors import InputError

SEEDS = {
    "a.jsonl": samples.as_json_lines().encode(),
    "a.json": json.dumps({"train": samples.ROWS}, indent=1).encode(),
    "a.csv": samples.as_csv([{"text": a, "summary": b} for a, b in samples.EXPECTED]).encode(),
    "a.tsv": samples.as_csv(delimiter="\t").encode("utf-16"),
    "a.txt": b"It rained.\n\n@highlight\n\nRain\n",
    "a.bin": samples.as_examples(),
    "a.gz": gzip.compress(samples.as_json_lines().encode(), mtime=0),
    "a.zip": samples.as_zip({"a.csv": samples.as_csv()}),
    "a.tar": samples.as_tar({"a.csv": samples.as_csv()}, "w"),
    "a.xlsx": samples.as_excel(Data=samples.as_cells()),
    "a.parquet": samples.as_parquet(),
    "a.arrow": samples.as_arrow(),
}
INSERTS = st.binary(max_size=4) | st.sampled_from([bytes([byte]) for byte in b"\"'[]{},\\\r\n\t\0"])
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 3), INSERTS), min_size=1, max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "summary", "id", "split", "indices", "0", ""]), inner)
    ),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def read_every_way(path):
    for read in (read_corpus, read_inputs, lambda path: read_summaries(path, role="prediction")):
        with contextlib.suppress(InputError):
            list(read(path))


@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=50)
@given(EDITS)
def test_a_damaged_file_is_read_or_refused(folder, name, edits):
    data = bytearray(SEEDS[name])
    for place, length, insert in edits:
        start = place % len(data)
        data[start : start + length] = insert
    read_every_way(write(folder / name, bytes(data)))


@given(st.lists(VALUES, max_size=3))
def test_any_json_is_read_or_refused(folder, values):
    read_every_way(write(folder / "any.jsonl", samples.as_json_lines(values)))


@given(
    st.lists(VALUES, min_size=1, max_size=4), st.sampled_from([None, 1]), st.integers(1, 40), st.booleans()
)
def test_json_is_read_whole_wherever_the_window_cuts_it(folder, extras, indent, chunk, as_array):
    rows = [{"extra": [extra], "text": ['é"😀\\'], "summary": [str(n)]} for n, extra in enumerate(extras)]
    text = "".join(json.dumps(value, indent=indent) for value in ([rows] if as_array else rows))
    with mock.patch.object(json_files, "_CHUNK", chunk):
        assert contents(write(folder / "cut.json", text)) == [(row["text"], row["summary"]) for row in rows]
