"""Every system learns a planted signal. The lead scores about 45 on it, a coin 50, and the truth 100."""

import numpy as np
import pytest
import torch

from tests.bench import example, examples, finish
from tests.planted import planted_documents
from trainables.corpus.perturbations import perturb

LEARNT = 90
BERT = {"encoder": "transformer", "pooling": "mean"}
SYSTEMS = [
    ("banditsum", {}),
    ("banditsum", {"regularizer": "kl"}),
    ("banditsum", {"regularizer": "entropy"}),
    ("banditsum", {"regularizer": "kl", "policy_gradient": False}),
    ("banditsum", {"baseline": "mean"}),
    ("banditsum", {"encoder": "bilstm", "regularizer": "kl", "lr": 0.02}),
    ("banditsum", BERT | {"steps": 96}),
    ("bertsum", {}),
    ("bertsum", BERT),
    ("summary_ranker", {"randomized": True}),
    ("summary_ranker", {"randomized": False}),
    ("subset_ranker", {}),
    ("subset_ranker", {"encoder": "bilstm"}),
    ("subset_ranker", BERT),
    ("subset_ranker", {"pair_terms": False}),
    ("subset_ranker", {"word_terms": False}),
    ("subset_ranker", {"candidates": "sampled"}),
    ("subset_ranker", {"candidates": "best"}),
    ("lead_classifier", {"architecture": "bilinear"}),
    ("lead_classifier", {"architecture": "concatenation"}),
    ("lead_classifier", {"architecture": "separate"}),
    ("lead_classifier", {"architecture": "no_lead"}),
    ("lead_classifier", {"encoder": "bilstm"}),
    ("lead_classifier", BERT | {"reader": "lstm"}),
]


@pytest.mark.parametrize(("name", "params"), SYSTEMS, ids=str)
def test_it_learns(bench, name, params):
    assert bench.data("banditsum")[1].lead.mean.mean() < 55
    assert finish(bench.loop(name, **{"steps": 64, "validations": 1} | params))[-1]["score"] > LEARNT


@pytest.mark.parametrize("name", ["banditsum", "lead_classifier"])
def test_it_learns_on_a_frozen_encoder(bench, tiny_bert, name):
    train = bench.data(name)[0].sample(128)
    loop = bench.loop(
        name, train, encoder="transformer", pretrained=tiny_bert, frozen=True, pooling="mean", epochs=4
    )
    before = {name: weight.clone() for name, weight in loop.model.encoder.body.state_dict().items()}
    assert finish(loop)[-1]["score"] > LEARNT
    torch.testing.assert_close(loop.model.encoder.body.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("checkpoint", ["best", "early"])
def test_matchsum_learns_which_of_its_extractors_candidates_is_right(bench, checkpoint):
    loop = bench.loop("matchsum", checkpoint=checkpoint, steps=96, batch_size=2, validations=1)
    assert finish(loop)[-1]["score"] > LEARNT
    carried = loop.folder / "rounds/1/model/assets/extractor/weights.safetensors"
    assert carried.read_bytes() == (bench.extractors[f"extractor/{checkpoint}"] / carried.name).read_bytes()


def test_pretraining_reads_shuffled_sentences_first(bench):
    train = bench.data("banditsum")[0]
    shuffled = bench.split(perturb(train, "random", 0))
    loop = bench.loop("banditsum", shuffled=shuffled, pretrain_epochs=1, epochs=1)
    history = finish(loop)
    assert [figures["step"] for figures in history] == [48, 96]
    assert history[-1]["score"] > LEARNT
    read = [loop.batches.load(step, np.array([0])).examples[0].sentences for step in (47, 48)]
    assert read == [shuffled[0].sentences, train[0].sentences]


@pytest.mark.parametrize("architecture", ["bilinear", "separate"])
def test_after_pca_the_encoder_stands_still_and_the_heads_learn_on(bench, architecture):
    loop = bench.loop("lead_classifier", architecture=architecture, pca=4, pca_after=1, epochs=2)
    model, states = loop.model, []
    begin_epoch = model.begin_epoch

    def remember():
        states.append({name: weight.clone() for name, weight in model.named_parameters()})

    model.begin_epoch = lambda epoch, train: (begin_epoch(epoch, train), epoch == 1 and remember())
    (history,) = loop.rounds()  # the unreduced model of the first epoch is never a candidate
    remember()
    moved = {name for name in states[0] if not torch.equal(states[0][name], states[1][name])}
    assert {name.split(".")[0] for name in moved} == {"lead_reader", "reader", "output"}
    assert history[-1]["score"] > LEARNT

    with torch.no_grad():
        documents = examples(model.context.train)
        fits = [(model.encoder, model.components, documents)]
        if architecture == "separate":
            fits.append((model.lead_encoder, model.lead_components, [e.select(range(3)) for e in documents]))
        for encoder, components, texts in fits:
            vectors, mask, _ = encoder(texts)
            mean = vectors[mask].mean(0)
            left, strengths, right = torch.linalg.svd(vectors[mask] - mean, full_matrices=False)
            best = left[:, :4] * strengths[:4] @ right[:4] + mean
            torch.testing.assert_close(components(vectors[mask]), best, atol=1e-2, rtol=0)


@pytest.mark.parametrize("k", [2, 5])
def test_the_subset_ranker_learns_at_other_lengths(bench, k):
    train, validation = (bench.split(planted_documents(*sizes, 0), k) for sizes in ((96, 0), (0, 24)))
    history = finish(bench.loop("subset_ranker", train, validation, k=k, epochs=2))
    assert history[-1]["score"] > 0.93 * validation.oracle.mean.mean()


def test_a_pretrained_transformer_can_pick_the_last_of_80_sentences(bench, tiny_bert):
    params = BERT | {"pretrained": tiny_bert, "window": 64, "lr": 1e-3, "steps": 12}
    loop = bench.loop("banditsum", regularizer="kl", policy_gradient=False, **params)
    assert finish(loop)[-1]["score"] > LEARNT
    long = example(["Besides bak dim fot guz lap."] * 79 + ["Crucially bak dim fot guz lap."])
    assert loop.model.pick([long], 1)[0].indices.tolist() == [79]
