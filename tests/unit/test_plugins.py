import sys

import pytest
import torch

from tests import CHECKOUT
from tests.bench import examples, finish, outputs
from trainables.errors import InputError
from trainables.registry import ENCODERS, MODELS, REGULARIZERS, TRUST_VARIABLE, load_plugin, trust
from trainables.saved import load_trainable, save_trainable

SOURCE = (CHECKOUT / "examples" / "plugin.py").read_text()


def forget_plugins():
    """As in a new process."""
    for registry in (ENCODERS, MODELS, REGULARIZERS):
        registry._added.clear()
    for name in [name for name in sys.modules if name.startswith("leadsum_plugin_")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def example_plugin(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv(TRUST_VARIABLE, raising=False)
    load_plugin("plugin.py", SOURCE)
    yield
    forget_plugins()


@pytest.fixture
def model(bench, tmp_path):
    model = bench.model("rouge_regressor", encoder="hashed_words")
    save_trainable(model, "rouge_regressor", tmp_path / "model", {"plugin.py": SOURCE})
    return model


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("rouge_regressor", {"encoder": "hashed_words"}),
        ("banditsum", {"regularizer": "lead_share"}),
        ("opening_classifier", {"encoder": "hashed_words"}),
    ],
    ids=str,
)
def test_the_examples_components_learn(bench, name, params):
    assert finish(bench.loop(name, epochs=1, lr=0.02, **params))[-1]["score"] > 90


def test_the_examples_regularizer():
    affinity, mask = torch.tensor([[0.1, 0.2, 0.3, 0.9, 0.5]]), torch.arange(5)[None] < 4
    assert REGULARIZERS["lead_share"](affinity, mask, None).item() == pytest.approx(0.4)


def test_a_strangers_code_does_not_run(model, tmp_path):
    forget_plugins()
    with pytest.raises(InputError, match=TRUST_VARIABLE):
        load_trainable(tmp_path / "model")
    assert "rouge_regressor" not in MODELS.names()


@pytest.mark.parametrize("how", ["named in a study", "variable", "already running"])
def test_a_trusted_model_brings_its_code(model, tmp_path, monkeypatch, how):
    if how != "already running":
        forget_plugins()
        monkeypatch.setenv(TRUST_VARIABLE, "1") if how == "variable" else trust(SOURCE)
    documents = examples(model.context.train, 1)
    assert outputs(load_trainable(tmp_path / "model"), documents)[0][0] == outputs(model, documents)[0][0]


def test_trust_does_not_survive_an_edit(model, tmp_path):
    trust(SOURCE)
    (tmp_path / "model/plugins/plugin.py").write_text(f"{SOURCE}\nedited = True\n")
    with pytest.raises(InputError, match=TRUST_VARIABLE):
        load_trainable(tmp_path / "model")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", "line 2 failed: ZeroDivisionError"),
        ("x = 1\ndef", "SyntaxError.*line 2"),
        ("from trainables.registry import MODELS\nMODELS.register('bertsum')", "cannot replace"),
    ],
)
def test_a_broken_plugin_is_named(source, message):
    with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
        load_plugin("mine.py", source)


def test_a_plugin_runs_once_unless_another_takes_its_names(capsys):
    def source(name, value):
        lines = ["from trainables.registry import REGULARIZERS", f"print({value})"]
        return "\n".join([*lines, f"REGULARIZERS.register({name!r})(lambda: {value})"])

    first, edited, other = source("mine", 1), source("mine", 2), source("theirs", 3)
    in_force = []
    for code in (first, other, first, other, edited, edited, first, first):
        load_plugin("plugin.py", code)
        in_force.append(REGULARIZERS["mine"]())
    assert in_force == [1, 1, 1, 1, 2, 2, 1, 1]
    assert capsys.readouterr().out.split() == ["1", "3", "2", "1"]


def test_a_damaged_plugin_does_not_run_even_if_all_are_trusted(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(TRUST_VARIABLE, "1")
    (tmp_path / "model/plugins/plugin.py").write_text(f"{SOURCE}\nprint('ran')\n")
    with pytest.raises(InputError, match=r"plugin\.py does not match"):
        load_trainable(tmp_path / "model")
    assert capsys.readouterr().out == ""
