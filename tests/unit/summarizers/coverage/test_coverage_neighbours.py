"""What the references of similar training documents say."""

import numpy as np
import pytest

from tests.bench import example, examples
from trainables.corpus.document import Document
from trainables.length import Length
from trainables.saved import load_trainable, save_trainable
from trainables.summarizers.coverage.priors import find_grams

CALLS = [
    Document("acme", ["acme sold anvils", "profit rose"], ["profit rose", "profit"]),
    Document("acme again", ["acme sold rockets", "profit fell"], ["rockets fell"]),
    Document("zenith", ["zenith sold radios", "sales rose"], ["sales rose"]),
    Document("zenith again", ["zenith sold radios", "sales fell"], ["radios"]),
]


@pytest.fixture
def split(bench):
    return bench.split(CALLS)


def index(bench, split, count):
    return bench.model("coverage", split, neighbours=count).reader.neighbours


def test_the_nearest_document_lends_its_reference(bench, split):
    unseen = example(["acme profit rose again"])
    near = index(bench, split, 1).of(unseen)
    assert near.references.tolist() == split[0].stems[split[0].reference].tolist()
    for order, expected in ((1, [0, 1, 1, 0]), (2, [0, 1, 0, 0])):
        grams = find_grams(unseen, order)
        assert (near.gram_features(grams, order)[grams.at, 0] / 2).tolist() == expected


def test_similarity_is_the_cosine_of_the_keywords(bench, split):
    # Of the stems that two documents hold, `sold` is in all four and the others are in two.
    common, rare = np.log([5 / 4, 5 / 2]) ** 3
    near = index(bench, split, 9).of(example(["zenith sold radios", "sales"]))
    close, far = 3 * rare + common, common
    expected = np.array([close, close, far, far]) / np.sqrt(close * (np.array([4, 4, 3, 3]) * rare + common))
    np.testing.assert_allclose(near.similarity, expected, atol=0.004)


def test_a_document_is_not_its_own_neighbour_even_when_shuffled(bench, split):
    neighbours = index(bench, split, 9)
    for own in (split[0], split[0].select([1, 0]), example(CALLS[0].sentences)):
        assert sorted(neighbours.of(own).lengths) == [1, 2, 2]


def test_no_bigram_spans_two_references(bench, split):
    unseen = example(["zenith sold radios sales rose radios"])
    grams = find_grams(unseen, 2)
    features = index(bench, split, 2).of(unseen).gram_features(grams, 2)
    assert np.flatnonzero(features[grams.at, 0]).tolist() == [3]


def test_a_saved_model_keeps_its_neighbours_and_reads_a_text_that_has_none(bench, split, tmp_path):
    model = bench.model("coverage", split, neighbours=2).eval()
    save_trainable(model, "coverage", tmp_path / "model", {})
    documents = [*examples(split), example(["Unheard of."]), example(["!!!"])]
    picks, expected = (m.summarize(documents, Length()) for m in (load_trainable(tmp_path / "model"), model))
    for pick, other in zip(picks, expected, strict=True):
        assert np.isfinite(pick.affinity).all()
        np.testing.assert_array_equal(pick.affinity, other.affinity)
