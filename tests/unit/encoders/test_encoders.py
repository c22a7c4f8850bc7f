import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils import rnn

from tests.bench import example, examples, finish, gradients, random_bert
from trainables.corpus.document import Document
from trainables.encoders.bilstm import BiLstm, BiLstmEncoder
from trainables.encoders.pretrained import load_architecture, load_pretrained
from trainables.encoders.transformer import TransformerEncoder
from trainables.encoders.vocabulary import MIN_DOCUMENTS
from trainables.errors import InputError


def test_the_bilstm_equals_torchs_on_packed_sequences():
    torch.manual_seed(0)
    ours, theirs = BiLstm(3, 4, 2), torch.nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
    for name, weight in theirs.named_parameters():
        kind, layer = name.removesuffix("_reverse").split("_l")
        direction = ours.backwards if name.endswith("reverse") else ours.forwards
        weight.data = getattr(direction[int(layer)], f"{kind}_l0").data
    inputs, lengths = torch.randn(3, 5, 3), torch.tensor([5, 3, 1])
    packed = theirs(rnn.pack_padded_sequence(inputs, lengths, batch_first=True))[0]
    expected = rnn.pad_packed_sequence(packed, batch_first=True)[0]
    torch.testing.assert_close(ours(inputs, torch.arange(5) < lengths[:, None]), expected)


@torch.no_grad()
def test_two_workers_pad_their_shares_less_and_get_the_same_vectors(bench):
    alone = bench.model("banditsum", encoder="bilstm")
    shared = BiLstmEncoder(alone.encoder.config, replace(alone.context, workers=2))
    shared.load_state_dict(alone.encoder.state_dict())
    documents = [example(["bak " * (1 + (7 * s + d) % 40) for s in range(24)]) for d in range(4)]
    one, two = (sum(at.numel() for at, _ in e.collate(documents).groups) for e in (alone.encoder, shared))
    assert two < 0.8 * one
    torch.testing.assert_close(shared(documents).vectors, alone.encoder(documents).vectors)


@pytest.mark.parametrize("header", ["", "\ufeff", "3 2\n"])
def test_glove_sets_the_width_and_the_vectors(bench, tmp_path, header):
    (tmp_path / "glove").write_bytes(
        f"{header}crucially 0.5 -1\r\n. . . 7 7\nbesides 2e-1 3 \n. 4 5".encode()
    )
    encoder = bench.model("banditsum", encoder="bilstm", glove=str(tmp_path / "glove")).encoder
    rows = [encoder.rows[word] for word in ("crucially", "besides", ".")]
    torch.testing.assert_close(encoder.embedding.weight[rows], torch.tensor([[0.5, -1], [0.2, 3], [4, 5]]))


@pytest.mark.parametrize(("text", "message"), [("", "no vectors"), ("a 1 2\nbesides 1 x\n", "line 2")])
def test_a_bad_glove_file_is_named(bench, tmp_path, text, message):
    (tmp_path / "glove").write_text(text)
    with pytest.raises(InputError, match=message):
        bench.model("banditsum", encoder="bilstm", glove=str(tmp_path / "glove"))


def test_word_vectors_start_related_words_together(bench, tiny_bert):
    text = "monday tuesday three four red blue"
    train = bench.split([Document(str(n), [text + " red" * n], [text]) for n in range(MIN_DOCUMENTS)])
    words = bench.model("subset_ranker", train, word_vectors=tiny_bert, word_width=64).words
    vectors = words.embedding.weight[words.vocabulary.look_up(train[0].stems, 100)[0]]
    cosines = torch.cosine_similarity(vectors[:, None], vectors[None], dim=2).fill_diagonal_(-1)
    assert cosines.argmax(dim=1).tolist() == [1, 0, 3, 2, 5, 4]


@torch.no_grad()
def test_vectors_are_berts_own_even_where_the_text_holds_special_tokens(bench, tiny_bert):
    from transformers import AutoModel, AutoTokenizer

    sentences = ["A [CLS] in CAPITALS.", "Él dijo [SEP] adiós.", "<unk> naïve"]
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    pieces = [tokenizer(sentence.lower()).input_ids for sentence in sentences]  # "[sep]" is only text
    ids = torch.tensor([[piece for sentence in pieces for piece in sentence]])
    segments = torch.tensor([[s % 2 for s, sentence in enumerate(pieces) for _ in sentence]])
    states = AutoModel.from_pretrained(tiny_bert)(ids, token_type_ids=segments).last_hidden_state
    encoder = bench.model("banditsum", encoder="transformer", pretrained=tiny_bert).encoder.eval()
    torch.testing.assert_close(
        encoder([example(sentences)]).vectors[0], states[ids == tokenizer.cls_token_id]
    )


@torch.no_grad()
def test_a_documents_vector_sees_its_last_window(bench):
    encoder = bench.model("banditsum", encoder="transformer", window=16).encoder.eval()
    first, second = encoder.pool(encoder([example(["bak dim."] * 9 + [end]) for end in ("fot", "guz")]))
    assert not torch.allclose(first, second)


def test_frozen_vectors_are_computed_once_for_all_trials(bench, tmp_path, monkeypatch):
    encoded, encode = [], TransformerEncoder._encode
    monkeypatch.setattr(TransformerEncoder, "_encode", lambda self, e: encoded.extend(e) or encode(self, e))
    train, validation = (split.sample(8) for split in bench.data("banditsum"))
    params = {"encoder": "transformer", "frozen": True, "cache": tmp_path, "epochs": 2}
    finish(bench.loop("banditsum", train, validation, **params))
    finish(bench.loop("subset_ranker", train.sample(5), validation, seed=1, **params))
    assert len(encoded) == 16

    other = bench.model("banditsum", train, pretrained=random_bert(tmp_path / "other", seed=1), **params)
    other.encoder(examples(train))
    assert len(encoded) == 24


def test_gradient_checkpointing_changes_no_gradient(bench):
    params = {"encoder": "transformer", "regularizer": "kl"}
    expected = gradients(bench.loop("banditsum", **params))
    loop = bench.loop("banditsum", gradient_checkpointing=True, **params)
    assert loop.model.encoder.body.is_activation_checkpointing
    torch.testing.assert_close(gradients(loop), expected)


@pytest.mark.parametrize("dropout", [None, 0])
def test_pretrained_dropout_can_be_turned_off(bench, dropout):
    encoder = bench.model("banditsum", encoder="transformer", pretrained_dropout=dropout).encoder.train()
    first, second = (encoder([example(["bak dim."])]).vectors for _ in range(2))
    assert torch.equal(first, second) == (dropout == 0)


def test_pretrained_weights_take_their_own_rate(bench):
    params = {"encoder": "transformer", "pretrained_lr": 1e-4, "schedule": "constant", "weight_decay": 0}
    loop = bench.loop("bertsum", **params)
    weights = [loop.model.encoder.body.embeddings.word_embeddings.weight, loop.model.output.weight]
    before = [weight.clone() for weight in weights]
    gradients(loop)
    moves = [(weight - old).abs().max().item() for weight, old in zip(weights, before, strict=True)]
    np.testing.assert_allclose(moves, [1e-4, 1e-2], rtol=0.01)  # Adam's first step is its rate


def test_a_folder_that_holds_no_encoder_is_named(bench, tmp_path):
    with pytest.raises(InputError, match="Cannot load the pretrained encoder"):
        bench.model("banditsum", encoder="transformer", pretrained=str(tmp_path))


def test_frozen_vectors_of_one_precision_are_not_served_for_the_other(bench, tmp_path):
    def vectors(precision, cache):
        params = {"encoder": "transformer", "frozen": True, "precision": precision, "cache": tmp_path / cache}
        return bench.model("banditsum", **params).encode([example(["bak dim.", "fot guz."])]).vectors

    assert not torch.equal(vectors("bf16", "shared"), vectors("fp32", "own"))
    assert torch.equal(vectors("fp32", "shared"), vectors("fp32", "own"))


@pytest.mark.parametrize("family", ["bert", "distilbert", "electra", "roberta", "xlm-roberta", "mpnet"])
@torch.no_grad()
def test_padded_windows_of_the_longest_size_give_the_models_own_vectors(bench, tmp_path, family):
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    config = AutoConfig.for_model(family, vocab_size=2000, max_position_embeddings=18, **sizes)
    random_bert(tmp_path)  # for its tokenizer, which states no limit
    AutoModel.from_config(config).save_pretrained(tmp_path)
    encoder = bench.model("banditsum", encoder="transformer", pretrained=str(tmp_path)).encoder.eval()
    assert encoder.window == (18 if family in ("bert", "distilbert", "electra") else 16)

    documents = [example(["bak " * 30]), example(["dim fot"])]
    for vectors, document in zip(encoder(documents).vectors, documents, strict=True):
        ids = encoder._tokenize(document)["ids"].tolist()
        ids = torch.tensor([[*ids[:-1][: encoder.window - 1], ids[-1]]])
        torch.testing.assert_close(vectors[0], encoder.body(ids).last_hidden_state[0, 0])


KERNEL = "kernels-community/made-up"


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """Saves a tiny model whose config.json has some more keys. Fetching a kernel fails the test."""
    from transformers import AutoConfig, AutoModel
    from transformers.integrations import hub_kernels

    def save(family, **keys):
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 50}
        AutoModel.from_config(AutoConfig.for_model(family, **sizes)).save_pretrained(tmp_path)
        file = tmp_path / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | keys))
        return tmp_path

    monkeypatch.setattr(hub_kernels, "get_kernel_hub", lambda name, **_: pytest.fail(f"fetched {name}"))
    return save


@pytest.mark.parametrize(("family", "attention"), [("bert", "sdpa"), ("megatron-bert", "eager")])
@pytest.mark.parametrize(
    "keys",
    [
        {"attn_implementation": KERNEL},
        {"attn_implementation": {"": KERNEL}, "_attn_implementation": KERNEL},
        {"attn_implementation": "flash_attention_2", "experts_implementation": "sonicmoe"},
        {"attn_implementation": "eager", "output_attentions": True, "_attn_implementation_autoset": True},
    ],
)
def test_a_configuration_does_not_choose_the_code_that_runs(configured, family, attention, keys):
    folder = configured(family, **keys)
    for model in (load_pretrained(str(folder)), load_architecture(folder)):
        assert model.config._attn_implementation == attention
        assert model.config._experts_implementation != "sonicmoe"
        assert model(torch.tensor([[1, 2]])).last_hidden_state.shape == (1, 2, 16)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"quantization_config": {"quant_method": "mxfp4"}}, "sets quantization_config"),
        ({"per_layer_config": {"0": {"_attn_implementation": KERNEL}}}, "sets _attn_implementation"),
        ({"transformers_weights": "adapter_model.bin"}, "only safetensors"),
        ({"transformers_weights": "model.safetensors.index.json"}, "in weights.txt, and only safetensors"),
    ],
)
def test_a_configuration_that_needs_other_code_or_a_pickle_is_refused(configured, keys, cause):
    folder = configured("bert", **keys)
    if "index" in str(keys):
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "weights.txt"}}))
    with pytest.raises(InputError, match=cause):
        load_pretrained(str(folder))
