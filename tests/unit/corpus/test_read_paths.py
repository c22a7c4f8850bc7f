import pytest

from tests.unit.corpus import reader_samples as samples
from tests.unit.corpus.reader_samples import EXPECTED, ROWS, as_json_lines, contents, write
from trainables.corpus.readers import corpus_files, read_corpus, sources
from trainables.errors import InputError


def record(identifier):
    return as_json_lines([ROWS[0] | {"id": identifier}])


def ids_and_splits(path):
    return [(document.id, document.split) for document in read_corpus(path)]


FILES = {
    "c/latest-contest.jsonl": record("e"),
    "c/TEST/x.jsonl": record("d"),
    "c/newsDev.jsonl": record("c"),
    "c/train-10.jsonl": record("b"),
    "c/train-2.jsonl": record("a"),
    **dict.fromkeys(
        ["c/README.md", "c/LICENSE", "c/._train-2.jsonl", "c/.git/config", "__MACOSX/c/x"], "junk"
    ),
}
IN_ORDER = [("a", "train"), ("b", "train"), ("c", "validation"), ("d", "test"), ("e", None)]


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        write(tmp_path / "test" / "my test data" / name, text)
    return tmp_path / "test" / "my test data"


def test_a_folder_is_read_split_by_split(folder):
    assert ids_and_splits(folder) == IN_ORDER
    assert [file.stem for file in corpus_files(folder)] == [
        "train-2",
        "train-10",
        "newsDev",
        "x",
        "latest-contest",
    ]


def test_a_glob(folder):
    assert ids_and_splits(f"{folder}/**/*") == IN_ORDER
    assert ids_and_splits(f"{folder}/c/train-*") == IN_ORDER[:2]


def test_folders_above_the_path_name_no_split(folder):
    assert ids_and_splits(folder / "c/TEST") == [("d", "test")]
    assert ids_and_splits(folder / "c/TEST/x.jsonl") == [("d", None)]


def test_a_link_to_a_parent_is_not_followed(folder):
    (folder / "c" / "loop").symlink_to(folder)
    assert ids_and_splits(folder) == IN_ORDER


@pytest.mark.parametrize("pack", [samples.as_zip, samples.as_tar])
def test_an_archive_is_read_like_a_folder(tmp_path, pack):
    assert ids_and_splits(write(tmp_path / "corpus", pack(FILES))) == IN_ORDER


@pytest.mark.parametrize("pack", [samples.as_zip, samples.as_tar])
def test_an_archive_writes_nothing(tmp_path, pack):
    files = {"../a.jsonl": record("a"), f"{tmp_path}/b.jsonl": record("b")}
    archive = write(tmp_path / "in" / "corpus", pack(files))
    assert {document.id for document in read_corpus(archive)} == {"a", "b"}
    assert set(tmp_path.rglob("*")) == {archive.parent, archive}


@pytest.mark.parametrize("pack", [samples.as_zip, samples.as_tar])
def test_an_archive_that_swells_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(sources, "_SMALL_ARCHIVE", 1000)
    with pytest.raises(InputError, match="at most 200 times its size"):
        contents(write(tmp_path / "corpus", pack({"a.txt": " " * 2_000_000})))


def test_a_saved_hugging_face_dataset(tmp_path):
    write(tmp_path / "dataset_dict.json", '{"splits": ["train", "test"]}')
    for split in ("test", "train"):
        write(tmp_path / split / "data-00000-of-00001.arrow", samples.as_arrow())
        write(tmp_path / split / "cache-0a1b.arrow", samples.as_arrow())
        write(tmp_path / split / "state.json", '{"_split": null}')
        write(tmp_path / split / "dataset_info.json", '{"description": ""}')
    assert ids_and_splits(tmp_path) == [("0", "train"), ("1", "train"), ("0", "test"), ("1", "test")]


def test_sheets_named_for_splits(tmp_path):
    workbook = samples.as_excel(Train=samples.as_cells(), Val=samples.as_cells(ROWS[:1]))
    assert ids_and_splits(write(tmp_path / "a.xlsx", workbook)) == [
        ("0", "train"),
        ("1", "train"),
        ("0", "validation"),
    ]


@pytest.mark.parametrize("names", [("val.source", "val.target"), ("src-val.txt", "tgt-val.txt")])
def test_either_parallel_file_stands_for_both(tmp_path, names):
    articles = write(tmp_path / names[0], "\n".join(row["article"] for row in ROWS))
    summaries = write(tmp_path / names[1], "\r\n".join(row["highlights"] for row in ROWS) + "\r\n\r\n")
    for path in (articles, summaries, tmp_path):
        assert contents(path) == EXPECTED
        assert corpus_files(path) == [articles, summaries]


def test_parallel_files_must_match(tmp_path):
    articles = write(tmp_path / "a.source", "A.\nB.\nC.\n")
    with pytest.raises(InputError, match=r"needs its parallel file, .*a\.target"):
        contents(articles)
    write(tmp_path / "a.target", "A.\nB.\n")
    with pytest.raises(InputError, match=r"a\.source has 3 and .*a\.target has 2"):
        contents(articles)


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", ""])
def test_a_path_without_data_is_named(tmp_path, name):
    write(tmp_path / "README.md", "Nothing yet.")
    with pytest.raises(InputError) as refusal:
        corpus_files(tmp_path / name)
    assert str(tmp_path / name) in str(refusal.value)
