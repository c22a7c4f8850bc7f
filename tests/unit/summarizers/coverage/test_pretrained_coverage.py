"""The coverage model with a pretrained encoder that is fine-tuned word by word."""

import itertools
import re

import numpy as np
import pytest
import torch

from tests.bench import example, examples, finish, outputs
from tests.planted import WORDS, planted_documents
from trainables.base import Batch
from trainables.corpus.document import Document
from trainables.encoders.pretrained import load_pretrained, load_tokenizer
from trainables.encoders.transformer import first_tokens
from trainables.errors import InputError
from trainables.rouge.tokenizers import get_tokenizer
from trainables.saved import load_trainable
from trainables.summarizers.coverage.pretrained import shortlist

NAME = "pretrained_coverage"
EXACT = {"precision": "fp32", "pretrained_dropout": 0.0}


def assert_same(found, expected):
    for (picks, affinity), (other_picks, other_affinity) in zip(found, expected, strict=True):
        assert picks == other_picks
        np.testing.assert_allclose(affinity, other_affinity, atol=1e-5)


@pytest.mark.parametrize(
    ("tokenizer", "tokens", "expected"),
    [
        ("english", ["Don", "'", "t", " un", "tie", " e", "-", "mail", "."], [0, 2, 3, 5, 7]),
        ("english", ["3.5%", " up"], [0, 0, 1]),  # two words in one token
        ("unicode", ["Stra", "ße", ",", " ﬁ", "n", " 東京", "都"], [0, 3, 5, 5, 6]),
        ("unicode", ["...", "!"], []),
    ],
)
def test_a_word_gets_the_token_in_which_it_begins(tokenizer, tokens, expected):
    ends = list(itertools.accumulate(map(len, tokens)))
    assert first_tokens("".join(tokens), ends, get_tokenizer(tokenizer).split).tolist() == expected


def test_however_a_text_is_cut_the_first_token_holds_the_word_s_first_letter():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text = "".join(rng.choice(list("abC1 -.é"), 30))
        ends = sorted({*rng.integers(1, 30, 12).tolist(), 30})
        starts = [match.start() for match in re.finditer("[a-zA-Z0-9]+", text)]
        expected = np.searchsorted(ends, starts, side="right")
        np.testing.assert_array_equal(first_tokens(text, ends, get_tokenizer("english").split), expected)


def test_the_words_states_are_those_that_transformers_gives(bench):
    encoder = bench.model(NAME).encoder.eval()
    texts = ["Besides bulletin.", f"Crucially, {WORDS[0]} - feature."]
    found = encoder.read(encoder.pack_words([example(texts)], [np.array([1])]))
    tokens = load_tokenizer(bench.bert)[1](texts[1], return_tensors="pt")
    states = load_pretrained(bench.bert)(**tokens).last_hidden_state[0]
    firsts = [tokens.char_to_token(match.start()) for match in re.finditer(r"\w+", texts[1])]
    torch.testing.assert_close(found[2:], states[firsts])
    assert not found[:2].any()


def test_the_shortlist_is_the_best_sentences_until_the_words_are_reached():
    ratings, lengths = np.array([0.1, 0.9, 0.5, 0.7]), np.array([5, 10, 5, 10])
    found = [shortlist(ratings, lengths, words).tolist() for words in (1, 11, 20, 21, 99)]
    assert found == [[1], [1, 3], [1, 3], [1, 2, 3], [0, 1, 2, 3]]


def test_only_the_sentences_that_the_base_rates_highest_are_read(bench):
    model, (document,) = bench.model(NAME, shortlist_words=1), examples(bench.data(NAME)[1], 1)
    best = load_trainable(bench.bases["base/best"]).pick([document], 1)[0].affinity.argmax()
    read = model.encoder.read(model.collate([document], training=False)[1]).any(dim=1).nonzero()[:, 0]
    assert read.tolist() == list(range(*document.bounds[best : best + 2]))


def test_with_a_warm_start_it_begins_as_its_base(bench):
    base, documents = load_trainable(bench.bases["base/best"]), examples(bench.data(NAME)[1], 6)
    assert_same(outputs(bench.model(NAME), documents), outputs(base, documents))
    cold = bench.model(NAME, warm_start=False)
    assert not cold.networks[0].mix_stem.weight.equal(base.networks[0].mix_stem.weight)


def test_it_learns_what_only_the_encoder_can_see(bench):
    """The summary's sentence ends in a letter from a to d. The base has no embedding or prior for letters."""
    rng = np.random.default_rng(0)

    def document(number):
        letters = [rng.choice(list("abcd")), *rng.choice(list("wxyz"), 3, replace=False)]
        sentences = [" ".join([*rng.choice(WORDS, 3), letter]) for letter in letters]
        return Document(str(number), rng.permutation(sentences).tolist(), sentences[:1])

    train, validation = (bench.split([*map(document, range(count))], k=1) for count in (200, 40))

    def score(hears_encoder):
        loop = bench.loop(NAME, train, validation, k=1, steps=50, validations=1, pretrained_lr=3e-3, **EXACT)
        loop.model.project.requires_grad_(hears_encoder)
        return finish(loop)[-1]["score"]

    assert score(False) < 60 < 90 < score(True)


def test_a_saved_model_needs_neither_its_base_nor_the_pretrained_files(bench):
    loop = bench.loop(NAME, steps=3, shortlist_words=20, **EXACT)
    finish(loop)
    folder, documents = loop.folder / "rounds/1/model", examples(loop.validation, 6)
    assert {path.name for path in (folder / "assets").iterdir()} == {"base", "transformer"}
    assert_same(outputs(load_trainable(folder), documents), outputs(loop.model, documents))


def test_trained_layers_leaves_the_embeddings_as_they_were(bench):
    loop = bench.loop(NAME, steps=3, trained_layers=1)
    before = {name: weight.clone() for name, weight in loop.model.encoder.body.named_parameters()}
    finish(loop)
    changed = [name for name, w in loop.model.encoder.body.named_parameters() if not w.equal(before[name])]
    assert {name.rsplit(".layer.0.")[0] for name in changed} == {"encoder"}


def test_odd_texts_train_and_do_not_feel_their_batch(bench):
    odd = Document("odd", ["...", "Crucially\0bak.", "?", "dim " * 700, "Besides fot."], ["Crucially bak."])
    split = bench.split([odd, *planted_documents(1, 0, 0, sentences=(1, 1)), *planted_documents(2, 0, 0)])
    model = bench.model(NAME, window=16, shortlist_words=None, **EXACT)
    torch.nn.init.normal_(model.project.weight)
    model(Batch(examples(split), [])).sum().backward()
    assert model.encoder.body.embeddings.word_embeddings.weight.grad.isfinite().all()
    documents = [*examples(split), example(["!!!"])]
    assert_same(outputs(model, documents), [outputs(model, [document])[0] for document in documents])


def test_another_kind_of_base_is_refused(bench, monkeypatch):
    monkeypatch.setitem(bench.bases, "base/best", bench.saved(bench.model("bertsum"), "bertsum"))
    with pytest.raises(InputError, match="must be a coverage system with the light encoder"):
        bench.model(NAME)


def test_it_finds_the_features_that_its_base_s_training_has_cached(bench, monkeypatch):
    model = bench.model(NAME, **EXACT)
    documents = examples(model.context.train)[:4]
    expected = outputs(load_trainable(bench.saved(model, NAME)), documents)  # which has no cache
    bench.model("coverage")(Batch(documents, []))
    monkeypatch.delattr("trainables.summarizers.coverage.inputs.Featurizer._analyse")
    monkeypatch.delattr("trainables.encoders.light.LightEncoder._describe")
    assert_same(outputs(model, documents), expected)
