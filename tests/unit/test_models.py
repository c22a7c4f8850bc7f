"""What holds for every model, with every encoder."""

import itertools
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.bench import ENCODERS, SUMMARIZERS, example, examples, finish, outputs
from tests.planted import planted_documents
from trainables.base import Batch
from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.inference.loading import load_summarizer
from trainables.saved import load_trainable
from trainables.summarizers.base import top_k
from trainables.summarizers.matchsum import shortlist

every_model = pytest.mark.parametrize("name", [*SUMMARIZERS, "lead_classifier"])
every_summarizer = pytest.mark.parametrize("name", SUMMARIZERS)
every_encoder = pytest.mark.parametrize("encoder", ENCODERS)


def of_length(n):
    return next(planted_documents(1, 0, 0, seed=n, sentences=(n, n)))


def batch_of(split):
    return Batch(examples(split), [np.random.default_rng(0)] * len(split), np.ones((len(split), 2)))


def assert_same(first, second, tolerance=0.0):
    for (picks, numbers), (other_picks, other_numbers) in zip(first, second, strict=True):
        assert picks == other_picks
        np.testing.assert_allclose(numbers, other_numbers, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("n", "candidates"), [(1, 1), (2, 1), (4, 10), (6, 20)])
def test_matchsums_candidates(n, candidates):
    assert len(set(shortlist(np.arange(n), 3))) == candidates


def test_picks_come_in_document_order():
    assert top_k(np.array([0.6, 0.1, 0.7, 0.9]), 3).tolist() == [0, 2, 3]


@every_model
@every_encoder
def test_short_and_wordless_texts_train_and_do_not_feel_their_batch(bench, name, encoder):
    odd = Document(
        "odd", ["...", "Crucially bak.", "?", "dim " * 700, "Besides fot."], ["Crucially bak.", "-"]
    )
    split = bench.split([*map(of_length, (6, 1, 2, 4)), odd])
    model = bench.model(name, encoder=encoder)
    loss = model.train()(batch_of(split))
    loss.sum().backward()
    assert loss.shape == (5,)
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)

    documents = [*examples(split), example(["!!!"])]
    together = outputs(model, documents)
    assert_same(together, [outputs(model, [document])[0] for document in documents], 1e-5)
    if name in SUMMARIZERS:
        assert [picks for picks, _ in together[1:3]] == [[0], [0, 1]]


@every_summarizer
def test_a_summary_has_k_sentences_or_all_there_are(bench, name):
    model = load_summarizer(bench.saved(bench.model(name), name))
    lengths = [len(model.summarize(of_length(6).sentences, k).indices) for k in (1, 5, 9)]
    assert lengths == [1, 5, 6] or (name == "matchsum" and lengths == [1, 4, 6])  # it also offers K − 1


@every_encoder
def test_summaries_are_verbatim_and_in_input_order(bench, encoder):
    model = load_summarizer(bench.saved(bench.model("bertsum", encoder=encoder), "bertsum"))
    marked = ["A [CLS] in CAPITALS.", "Él dijo [SEP] adiós.", "<unk> [PAD] naïve"]
    documents = [of_length(9), Document("marked", marked), replace(of_length(4), id="last")]
    summaries = list(model.summarize_all(documents))
    assert [summary.id for summary in summaries] == ["train-0", "marked", "last"]
    assert [len(summary.scores) for summary in summaries] == [9, 3, 4]
    assert summaries[1].sentences == marked


@every_model
def test_shuffling_the_references_changes_nothing(bench, name):
    loop = bench.loop(name, steps=2)
    finish(loop)
    documents = list(planted_documents(0, 0, 8))
    swapped = [replace(d, reference=o.reference) for d, o in zip(documents, documents[::-1], strict=True)]
    assert_same(*(outputs(loop.model, examples(bench.split(each))) for each in (documents, swapped)))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("banditsum", {"encoder": "bilstm"}),
        ("bertsum", {"encoder": "transformer"}),
        ("matchsum", {"encoder": "transformer", "frozen": True}),
        ("summary_ranker", {"encoder": "light"}),
        ("subset_ranker", {"encoder": "light"}),
        ("lead_classifier", {"encoder": "transformer", "architecture": "separate", "pca": 4, "pca_after": 0}),
    ],
    ids=str,
)
def test_a_saved_model_needs_nothing_but_its_folder(bench, tmp_path, name, params):
    sources = bench.new_folder()
    bert = str(shutil.copytree(bench.bert, sources / "bert"))
    (sources / "glove.txt").write_text("crucially 1 2 3\n")
    files = {"pretrained": bert, "word_vectors": bert, "glove": str(sources / "glove.txt")}
    train = bench.data(name)[0].sample(8)
    loop = bench.loop(name, train, train, cache=sources / "cache", steps=1, **files, **params)
    finish(loop)
    documents = examples(bench.data(name)[1], 4)
    expected = outputs(loop.model, documents)
    shutil.move(loop.folder / "rounds/1/model", tmp_path / "moved")
    shutil.rmtree(sources)
    assert_same(expected, outputs(load_trainable(tmp_path / "moved"), documents), 1e-6)
    assert {path.suffix for path in (tmp_path / "moved").rglob("*.*")} == {".json", ".safetensors"}


@pytest.mark.parametrize("file", ["weights.safetensors", "tokenizer.json", "config.json", "special.json"])
def test_a_damaged_model_is_refused_with_a_message(bench, file):
    folder = bench.saved(bench.model("banditsum", encoder="transformer"), "banditsum")
    (path,) = folder.rglob(file)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="damaged"):
        load_trainable(folder)


@every_summarizer
@pytest.mark.parametrize("overflow", ["windows", "truncate"])
def test_every_subset_gets_a_score_and_the_pick_is_the_best(bench, name, overflow):
    params = {"encoder": "transformer", "overflow": overflow, "window": 48, "trigram_blocking": False}
    model, split = bench.model(name, **params), bench.split([of_length(8)])
    assert model(batch_of(split)).isfinite().all()
    subsets = np.array(list(itertools.combinations(range(8), 3)), np.int16)
    ((picks, affinity),) = outputs(model, examples(split))
    if name == "matchsum":
        subsets = shortlist(affinity, 3)
    else:
        assert len(affinity) == (8 if overflow == "windows" else 5)  # a sentence is 9 tokens
    scores = model.subset_scorers(examples(split))[0](subsets)
    assert picks == list(subsets[scores.argmax()])


@pytest.mark.parametrize(("n", "k"), [(100, 3), (100, 6), (250, 3)])
def test_the_subset_rankers_memory_is_bounded(bench, n, k):
    """There are 1.2e9 subsets of 6 among 100 sentences, and 2.6e6 triplets among 250."""
    model, split = bench.model("subset_ranker", k=k), bench.split([of_length(n)], k, n)
    model(batch_of(bench.split([of_length(9)], k)))  # loads the compiled code
    kept = []
    tracemalloc.start()
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.nbytes) or t, lambda t: t):
        model(batch_of(split))
    (pick,) = model.eval().pick(examples(split), k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(pick.indices)) == k
    assert peak + sum(kept) < 30e6


def test_kl_alone_needs_a_regularizer(bench):
    with pytest.raises(InputError, match="set a regularizer"):
        bench.model("banditsum", policy_gradient=False)
