"""What trials share of a document must be what each would have computed."""

import pytest
import torch

from tests.bench import example, examples
from tests.planted import planted_documents
from trainables.base import Batch
from trainables.encoders.light import LightEncoder
from trainables.summarizers.coverage import model as coverage
from trainables.summarizers.coverage.inputs import Featurizer


def loss(model, documents):
    return model.eval()(Batch(documents, []))


def test_a_later_trial_computes_nothing_again_and_no_cache_is_saved(bench, monkeypatch):
    train = bench.split(planted_documents(30, 0, 0))
    expected = loss(bench.model("coverage", train, neighbours=2), examples(train, 4))
    for owner, name in ((Featurizer, "_analyse"), (LightEncoder, "_describe"), (coverage, "_count_matches")):
        monkeypatch.delattr(owner, name)
    later = bench.model("coverage", train, neighbours=2)
    assert torch.equal(loss(later, examples(train, 4)), expected)
    assert not list(bench.saved(later, "coverage").rglob("*.sqlite*"))


def test_trials_that_differ_in_anything_get_their_own_features(bench):
    whole = bench.split(planted_documents(60, 0, 0))
    sentences = whole[0].sentences
    documents = [whole[0], whole[1], example([each.upper() for each in sentences], sentences[:1])]
    documents += [example(sentences, [reference]) for reference in sentences[:4]]  # in several folds
    changes = [{}, {"neighbours": 1}, {"neighbours": 3}, {"priors": False}]
    changes += [{"word_documents": 5}, {"vocabulary": 3}]
    for train, params in [(whole.sample(30), {}), *((whole, change) for change in changes)]:
        shared = bench.model("coverage", train, **params)
        found = torch.cat([loss(shared, [document]) for document in documents])
        uncached = bench.model("coverage", train, **params)
        for cache in (uncached.reader._memo, uncached.encoder.memo, uncached._target_cache):
            cache._database = None
        assert found.tolist() == pytest.approx(loss(uncached, documents).tolist(), rel=1e-5)
