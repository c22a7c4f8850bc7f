"""The coverage model as a trainable."""

import numpy as np
import pytest

from tests.bench import ENCODERS, example, examples, finish, outputs
from tests.planted import planted_documents
from trainables.base import Batch
from trainables.corpus.document import Document
from trainables.corpus.example import analyse
from trainables.length import Length
from trainables.saved import load_trainable
from trainables.summarizers.coverage.inputs import GramDocument, word_shapes
from trainables.summarizers.coverage.model import read_targets
from trainables.summarizers.coverage.priors import find_grams, fold_of


@pytest.fixture(scope="module")
def trained(bench):
    loop = bench.loop("coverage", epochs=1)
    loop.model.context.length = Length()
    return loop, finish(loop)[-1]


def test_it_learns_what_the_references_hold(trained):
    loop, metrics = trained
    assert metrics["score"] > 0.9 * loop.validation.oracle.mean.mean() > loop.validation.lead.mean.mean()


def test_a_saved_model_keeps_its_calibration_and_serves_any_length(trained):
    loop, _ = trained
    loaded, documents = load_trainable(loop.folder / "rounds/1/model"), examples(loop.validation, 6)
    assert loaded.decoding == loop.model.decoding != {}
    for length in (Length(), Length(5), Length(words=20)):
        picks, expected = (model.summarize(documents, length) for model in (loaded, loop.model))
        assert [p.indices.tolist() for p in picks] == [p.indices.tolist() for p in expected]
    assert {len(pick.indices) for pick in loaded.pick(documents, 5)} == {5}


def test_summaries_do_not_depend_on_the_reference(trained):
    documents = list(planted_documents(0, 0, 4))
    with_references = outputs(trained[0].model, [example(d.sentences, d.reference) for d in documents])
    without = outputs(trained[0].model, [example(d.sentences) for d in documents])
    for (picks, affinity), (other_picks, other_affinity) in zip(with_references, without, strict=True):
        assert picks == other_picks
        np.testing.assert_array_equal(affinity, other_affinity)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_odd_texts_train_and_do_not_feel_their_batch(bench, encoder):
    odd = Document("odd", ["...", "Crucially bak.", "?", "dim " * 700, "Besides fot."], ["Crucially bak."])
    split = bench.split([odd, *planted_documents(1, 0, 0, sentences=(1, 1)), *planted_documents(2, 0, 0)])
    model = bench.model("coverage", encoder=encoder, members=2, neighbours=2, refinements=1)
    loss = model(Batch(examples(split), []))
    loss.sum().backward()
    assert loss.shape == (4,)
    assert all(p.grad.isfinite().all() for p in model.networks.parameters())
    documents = [*examples(split), example(["!!!"])]
    for document, (picks, affinity) in zip(documents, outputs(model, documents), strict=True):
        ((own_picks, own_affinity),) = outputs(model, [document])
        assert picks == own_picks
        assert len(picks) == min(3, len(document))
        np.testing.assert_allclose(affinity, own_affinity, atol=1e-5)


def test_a_truncating_encoder_picks_among_what_it_read(bench):
    model = bench.model("coverage", encoder="transformer", overflow="truncate", window=48)
    documents = examples(bench.split(planted_documents(1, 0, 0, sentences=(8, 8))))
    assert model(Batch(documents, [])).isfinite().all()
    ((picks, affinity),) = outputs(model, documents)
    assert len(affinity) == 5
    read, unread = model.subset_scorers(documents)[0](np.array([picks, [0, 1, 7]]))
    assert read > unread == 0


def test_a_training_document_never_sees_its_own_reference_in_the_priors(bench):
    others = [Document(str(i), [f"red fox owl{i}"], [f"owl{i}"]) for i in range(20)]
    in_training, afterwards = [], []
    for reference in ("red fox", "fox red"):  # which share a fold
        split = bench.split([Document("own", ["red fox"], [reference]), *others])
        priors, bigrams = bench.model("coverage", split).reader.priors, find_grams(split[0], 2)
        in_training.append(priors.look_up(priors.rows(bigrams, 2), 2, fold_of(split[0])).tolist())
        afterwards.append(priors.look_up(priors.rows(bigrams, 2), 2, None).tolist())
    assert in_training[0] == in_training[1]
    assert afterwards[0] != afterwards[1]


def test_several_references_give_mean_targets():
    document = Document("0", ["red fox"], ["red fox"], alternatives=[["red owl flew"]])
    targets = read_targets([GramDocument.of(analyse(document, "unicode"), 1)])
    assert targets.stems[1:, 0].tolist() == [1, 0.5]
    assert targets.bigrams[1:, 0].tolist() == [0.5]


def test_shapes_follow_the_words():
    shapes = word_shapes(example(["Über $5 (net), up", "东京 is far", "“so” it"]), "unicode")
    capital, digit, _, bracketed, quoted = shapes[:, :5].T
    assert [np.flatnonzero(each).tolist() for each in (capital, digit, bracketed, quoted)] == [
        [0],
        [1],
        [2],
        [8],
    ]
    assert not shapes[4:8].any()  # each Chinese character is a word
