"""The files that published corpora and systems come in."""

import gzip
import json
import re
from itertools import islice

import pytest

from tests.unit.corpus.reader_samples import contents
from trainables.corpus.readers import read_summaries

COUNTS = {
    **{"stories": 50, "stories.tar.gz": 20, "stories-tokenized": 20, "pointer-generator.bin": 50},
    **{"bertsum.json": 6, "huggingface.csv": 50, "kaggle.csv": 50, "lines": 2, "xsum.json": 10},
    **{"pubmed.txt": 2, "mlsum-de.jsonl": 5, "mlsum-ru.jsonl": 5},
}


@pytest.mark.parametrize("name", COUNTS)
def test_every_sample_is_read_with_no_options(shared_data, name):
    documents = contents(shared_data / "formats" / name)
    assert len(documents) == COUNTS[name]
    for sentences, reference in documents:
        assert len(sentences) > 1
        assert reference
        assert max(map(len, sentences)) < 700
        assert not re.search("@highlight|</?[sS]>", " ".join(sentences + reference))


@pytest.mark.parametrize(
    "names", [("huggingface.csv", "huggingface.parquet"), ("bertsum.json", "matchsum.jsonl")]
)
def test_two_formats_give_the_same_sentences(shared_data, names):
    first, second = (contents(shared_data / "formats" / name) for name in names)
    assert first == second


def test_tf_examples_hold_the_text_of_the_json_lines(shared_data):
    with gzip.open(shared_data / "cnndm" / "test-00000-of-00001.jsonl.gz") as lines:
        rows = [json.loads(line) for line in islice(lines, 50)]
    documents = contents(shared_data / "formats" / "pointer-generator.bin")
    assert [(" ".join(a), b) for a, b in documents] == [
        (" ".join(r["article"]), r["highlights"]) for r in rows
    ]


@pytest.mark.parametrize("name", ["banditsum.txt", "neusum.txt", "refresh.txt", "refresh.reference.txt"])
def test_published_outputs_keep_their_own_sentences(shared_data, name):
    path = shared_data / "outputs" / name
    marked = [re.split("</?t>|   ", line) for line in path.read_text(encoding="utf-8").split("\n")]
    expected = [[part.strip() for part in parts if part.strip()] for parts in marked]
    assert [summary.sentences for summary in read_summaries(path, role="prediction")] == expected
