"""Copies, groups and samples: which documents end in which split."""

import json
import random
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.storage.corpora import open_corpus
from tests.unit.corpus.test_preparing import prepare  # noqa: F401
from trainables.corpus.document import SPLITS, Document
from trainables.corpus.duplicates import copies_of, find_copies, joined, sketches
from trainables.corpus.preparing import Spool
from trainables.corpus.sample import sample_documents
from trainables.errors import InputError

# ruff: noqa: F811
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшэюя"
HAN = [chr(point) for point in range(0x4E00, 0x5000)]


def story(name, split=None, letters=LATIN, sentences=8, **fields):
    rng, space = random.Random(name), "" if letters is HAN else " "
    text = [space.join("".join(rng.choices(letters, k=5)) for _ in range(10)) + "." for _ in range(sentences)]
    return Document(str(name), text, text[1:2], fields, split)


def reprinted(document, split=None, line="LONDON, 3 May (Wire) -"):
    return replace(document, id=f"{document.id}'", sentences=[line, *document.sentences], split=split)


def ids(split):
    return [split.document(index).id for index in range(len(split))]


def sides(corpus):
    return {name: split for split in SPLITS for name in ids(corpus.split(split))}


@pytest.mark.parametrize("letters", [LATIN, CYRILLIC, HAN], ids=["latin", "cyrillic", "han"])
def test_edited_copies_are_found_in_any_script(letters):
    originals = [story(number, letters=letters) for number in range(60)]
    edits = [
        lambda text: [" ".join(text).upper().replace(".", " !")],
        lambda text: ["Updated 4 May 2021, 09:15", *text],
        lambda text: text[:-2],
        lambda text: [*text[4:], *text[:4]],
    ]
    edited = [Document("", edits[n % 4](d.sentences)) for n, d in enumerate(originals[:40])]
    quoting = [Document("", [*d.sentences[:2], *story(d.id * 9 + "x").sentences]) for d in originals[40:]]
    assert copies_of(originals, edited + quoting).tolist() == [True] * 40 + [False] * 20


def test_documents_that_fill_in_one_template_are_distinct():
    template = story("notice", sentences=12).sentences
    filled = [
        replace(d, sentences=[*d.sentences, *template]) for d in (story(n, sentences=3) for n in range(99))
    ]
    labels = find_copies(sketches([*filled, replace(reprinted(filled[7]), reference=())]))
    assert labels.tolist() == [*range(99), 7]
    assert find_copies(sketches(filled[:12])).tolist() == list(range(12))
    synthetic = sketches(sample_documents())
    assert find_copies(synthetic).tolist() == list(range(len(synthetic)))


def test_a_story_reprinted_many_times_is_no_template():
    many = [reprinted(story(0), line=f"Edition {number}.") for number in range(200)]
    assert set(find_copies(sketches(many))) == {0}


def test_short_texts_are_copies_only_if_equal_and_empty_ones_never():
    texts = [["Yes."], ["No."], ["yes"], [], ["..."], ["\ud800"]]
    assert find_copies(sketches(Document("", text) for text in texts)).tolist() == [0, 1, 0, 3, 4, 5]
    assert copies_of([], []).tolist() == []
    assert copies_of([story(0)], []).tolist() == [False]


@pytest.mark.parametrize("seed", range(5))
def test_joined_sets_are_the_connected_components(seed):
    from scipy.sparse import coo_array, csgraph

    first, second = np.random.default_rng(seed).integers(200, size=(2, 150))
    _, component = csgraph.connected_components(coo_array((np.ones(150), (first, second)), (200, 200)))
    expected = np.unique(component, return_index=True)[1][component]
    assert joined(np.arange(200), first, second).tolist() == expected.tolist()


def test_drawn_splits_keep_copies_on_one_side_and_drop_nothing(prepare):
    originals = [story(number) for number in range(60)]
    corpus = prepare([*originals, *map(reprinted, originals[:40])])
    side = sides(corpus)
    assert all(side[str(number)] == side[f"{number}'"] for number in range(40))
    assert Counter(side.values()) == {"train": 80, "validation": 10, "test": 10}


def test_distinct_documents_are_drawn_by_one_permutation(prepare):
    corpus = prepare(map(story, range(50)), seed=3)
    order = np.random.default_rng(3).permutation(50)
    assert corpus.split("validation").rows.tolist() == sorted(order[:5])
    assert corpus.split("test").rows.tolist() == sorted(order[5:10])
    assert corpus.split("train").folds(3).tolist() == [number % 3 for number in range(40)]


def test_given_splits_lose_their_copies_of_later_ones(prepare):
    given = [story(f"{split}{number}", split) for split in SPLITS for number in range(3)]
    copies = [reprinted(given[n], split) for n, split in ((0, "train"), (3, "train"), (6, "train"))]
    corpus = prepare([*given, *copies, reprinted(given[7], "validation")])
    assert sides(corpus) == {d.id: d.split for d in (*given, copies[0])}
    assert corpus.division().dropped == {"train": 2, "validation": 1}
    assert len(corpus.part("train")) == 6
    folds = corpus.split("train").folds(2)
    assert folds[0] == folds[3]


def test_validation_is_drawn_where_it_only_repeats_test(prepare):
    held_out = [story(number, split) for split in SPLITS[1:] for number in range(4)]
    splits, drawn, dropped = prepare([*(story(n, "train") for n in range(4, 24)), *held_out]).division()
    assert [len(split) for split in splits.values()] == [18, 2, 4]
    assert (drawn, dropped) == (["validation"], {"train": 0, "validation": 4})


def test_a_train_split_of_nothing_but_copies_is_refused(prepare):
    corpus = prepare(story(number, split) for split in ("train", "test") for number in range(4))
    with pytest.raises(InputError, match="No train document is left"):
        corpus.split("train")
    assert len(corpus.split("test")) == 4


@pytest.mark.parametrize("sizes", [[5] * 20, [90, 6, 4], [40, 30, 20, 1, 1], [1, 1, 1], [60, *[2] * 20]])
@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_whole_and_the_largest_trains(prepare, sizes, seed):
    documents = [
        story(f"{g} {n}", sentences=2, firm=str(g)) for g, size in enumerate(sizes) for n in range(size)
    ]
    corpus = prepare(documents, group_field="firm", seed=seed)
    side, train = sides(corpus), corpus.split("train")
    counts = Counter(side.values())
    assert len(side) == len(documents)
    assert len({(d.fields["firm"], side[d.id]) for d in documents}) == len(sizes)
    assert counts["train"] >= max(sizes)
    assert min(counts[split] for split in SPLITS) >= 0.04 * len(documents)
    firms = [name.split()[0] for name in ids(train)]
    assert len(set(zip(firms, train.folds(2), strict=True))) == len(set(firms))


def test_stories_that_all_sources_reprint_do_not_make_them_one_group(prepare):
    own = [story(number, outlet=str(number % 10)) for number in range(100)]
    wire = [replace(story("wire", outlet=str(number)), id=f"wire{number}") for number in range(10)]
    side = sides(prepare([*own, *wire], group_field="outlet"))
    assert len({(d.fields["outlet"], side[d.id]) for d in own}) == 10
    assert [split for name, split in side.items() if name.startswith("wire")] == ["test"]


@pytest.fixture
def grouped(tmp_path, monkeypatch):
    def grouped(values, field="meta.firm"):
        records = [
            {"text": d.sentences, "summary": d.reference, "meta": {"firm": value}}
            for d, value in zip(map(story, range(len(values))), values, strict=True)
        ]
        (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, records)))
        return open_corpus(tmp_path / "c.jsonl", group_field=field, processes=1)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return grouped


def test_a_document_with_no_value_is_its_own_group(grouped):
    values = [7, None, "7 ", "", None, "x" * 300, "x" * 300]
    assert grouped(values).part("all").groups.tolist() == [0, 1, 0, 3, 4, 5, 5]
    assert grouped(values, field=None).part("all").groups.tolist() == list(range(7))


@pytest.mark.parametrize(
    ("values", "field", "message"),
    [
        ("abc", "firm", "there is no field 'firm'.*'meta'.*--group-field"),
        ("abab", "meta.firm", "4 documents form 2 groups.*at least 3"),
        ([None, "", None], "meta.firm", "No document has a value in the group field 'meta.firm'"),
        ("abc", "meta", "line 1: the group field 'meta' must hold one text or number"),
    ],
)
def test_a_group_field_that_cannot_serve_is_refused(grouped, values, field, message):
    with pytest.raises(InputError, match=message):
        grouped(values, field)


def test_a_limit_draws_a_seeded_sample_of_each_split(prepare):
    documents = [story(number, "train" if number < 400 else "test", sentences=2) for number in range(410)]

    def kept(limit, seed=0):
        corpus = prepare(documents, limit=limit, seed=seed)
        assert len(corpus.part("test")) == 10
        return [int(name) for name in ids(corpus.part("train"))]

    sample = kept(100)
    assert sample == sorted(sample) == kept(100) != kept(100, seed=1)
    assert len(sample) == 100
    assert np.bincount(np.array(sample) // 100, minlength=4).min() >= 12  # 25 are expected, give or take 4
    assert set(kept(20)) < set(sample)


def test_a_sample_is_not_held_in_memory(tmp_path):
    documents = (Document(str(number), [str(number) * 20_000], ["A."]) for number in range(1000))
    with (tmp_path / "spool").open("w+b") as file:
        tracemalloc.start()
        spool = Spool(file, 500, 0)
        counts = sum(1 for _ in spool.fill(documents)), sum(1 for _ in spool)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert counts == (1000, 500)
    assert peak < 2e6  # of 30 MB that were kept


@pytest.mark.parametrize("limit", [None, 100])
def test_the_tokenizer_suits_the_corpus_and_not_its_first_documents(prepare, limit):
    documents = [story(n, letters=LATIN if n < 60 else CYRILLIC, sentences=2) for n in range(200)]
    corpus = prepare(documents, limit=limit)
    assert (corpus.tokenizer, corpus.description["skipped"]) == ("unicode", [])
    assert corpus.parts == prepare(documents, limit=limit, tokenizer="unicode").parts
