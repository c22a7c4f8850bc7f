"""The papers' systems with long summaries of long documents."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.bench import SUMMARIZERS, examples, outputs
from trainables.base import Batch
from trainables.corpus.document import Document
from trainables.summarizers.matchsum import shortlist
from trainables.summarizers.subset_ranker import subset_scores

MODELS = [*SUMMARIZERS, "lead_classifier"]
K = 12


def document(n, seed):
    """Its reference is the K sentences that begin with a cue."""
    rng = np.random.default_rng(seed)
    text = [" ".join(f"w{word}" for word in rng.integers(3 * n, size=6)) for _ in range(n)]
    key = np.sort(rng.choice(n, min(K, n), replace=False))
    for s in key:
        text[s] = f"crucially {text[s]}"
    return Document(str(seed), text, [text[s] for s in key])


def batch(documents):
    rngs = [np.random.default_rng(seed) for seed in range(len(documents))]
    return Batch(documents, rngs, np.ones((len(documents), 2)))


@pytest.fixture(scope="module")
def train(bench):
    return bench.split([document(n, n) for n in (5, 40, 130, 300, 600, 3000)], K, 5000)


@pytest.mark.parametrize("name", MODELS)
def test_the_work_grows_in_step_with_the_document(bench, train, name):
    model, work = bench.model(name, train, k=24), []
    for example in (train[3], train[5]):
        # The math backend, since the counter does not see into fused attention.
        attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
        with attention, FlopCounterMode(display=False) as counter:
            model.train()(batch([example])).sum().backward()
            if name in SUMMARIZERS:
                with torch.no_grad():
                    (pick,) = model.pick([example], 24)
                assert len(set(pick.indices.tolist())) in ({23, 24} if name == "matchsum" else {24})
                assert len(pick.affinity) == len(example)
        work.append(counter.get_total_flops())
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    assert work[1] <= 12 * work[0]


@pytest.mark.parametrize("name", MODELS)
def test_a_long_document_in_the_batch_changes_no_other(bench, train, name):
    model, documents = bench.model(name, train, k=K), examples(train, 5)
    for example, (_, together) in zip(documents, outputs(model, documents), strict=True):
        np.testing.assert_allclose(together, outputs(model, [example])[0][1], atol=1e-4)
    assert model(batch(documents)).isfinite().all()


def test_the_subset_ranker_learns_through_its_shortlists(bench):
    train = bench.split([document(250, seed) for seed in range(24)], K, 5000)
    model = bench.model("subset_ranker", train, k=K)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for index in [*range(24)] * 2:
        optimizer.zero_grad()
        model(batch([train[index]])).sum().backward()
        optimizer.step()
    unseen = bench.split([document(250, 99)], K, 5000)
    (pick,) = model.eval().pick([unseen[0]], K)
    assert np.isin(pick.indices, unseen.oracle.picks[0]).sum() >= K - 1


@torch.no_grad()
def test_terms_among_a_shortlist_are_those_of_the_whole_matrix(bench, train):
    model, documents = bench.model("subset_ranker", train, k=K).eval(), examples(train, 4)
    read = model._read(documents)
    whole = model._terms(read.states, np.arange(300), read.shared)[2].numpy()
    subsets = np.sort(np.random.default_rng(0).random((30, 130)).argsort()[:, :K]).astype(np.int16)
    scorer = model.subset_scorers(documents)[2]
    np.testing.assert_allclose(scorer(subsets), subset_scores(whole, subsets), atol=1e-3)


@pytest.mark.parametrize(
    ("n", "k", "count"), [(50, 3, 20), (50, 5, 56), (50, 24, 20), (24, 24, 4), (9, 24, 1)]
)
def test_matchsum_has_few_candidates_at_any_length(n, k, count):
    subsets = shortlist(np.arange(n, dtype=float), k)
    assert len(set(subsets)) == count
    assert tuple(range(max(n - k, 0), n)) in subsets
    assert min(map(min, subsets)) == max(n - k - 2, 0)
