"""Studies that start from a stored model, or from a stored study."""

import shutil

import pytest
import safetensors.torch
import torch

import leadsum
from search_spaces.spaces import StoredModel
from tests.bench import Bench
from tests.integration.stages.material import computed, trials_of
from tests.lead_model import save_lead
from trainables.errors import InputError
from trainables.model_folder import WEIGHTS, describe_model
from trainables.summarizers.ensemble import save_ensemble


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))


def stored(bench, name="banditsum", **params):
    """A model of other documents than the study's."""
    return bench.saved(bench.model(name, **params), name)


def study(origin, model="banditsum", **params):
    system = {"model": model, "params": {"steps": 2, "validations": 1, "lr": 1e-7} | params}
    return {"name": "s", "init_from": str(origin), "data": {"tokenizer": "unicode"}, "systems": {"a": system}}


@pytest.mark.parametrize(
    ("name", "encoder"), [("coverage", "light"), ("banditsum", "bilstm"), ("bertsum", "transformer")]
)
def test_training_starts_from_the_stored_weights(run, bench, corpus, tmp_path, name, encoder):
    params = {"encoder": encoder, "seed": 5}
    if encoder == "transformer":
        params["pretrained"] = str(shutil.copytree(bench.bert, tmp_path / "bert"))
    origin = stored(bench, name, **params)
    shutil.rmtree(tmp_path / "bert", ignore_errors=True)  # the stored model needs nothing beside itself
    run(study(origin, name), corpus, until="assemble")
    tuned = tmp_path / "study/models/a"
    before, after = (safetensors.torch.load_file(folder / WEIGHTS) for folder in (origin, tuned))
    torch.testing.assert_close(after, before, atol=1e-5, rtol=0)
    assert any((after[key] != before[key]).any() for key in before)
    for file in origin.glob("assets/*/*"):
        is_same = file.read_bytes() == (tuned / file.relative_to(origin)).read_bytes()
        assert is_same == (file.parent.name != "priors")  # which describe the new references
    assert leadsum.load_model(tuned).summarize("One fox ran. Two hens sat.").sentences


def test_the_key_follows_the_model_s_content_and_not_its_path(run, bench, corpus, tmp_path):
    origin = stored(bench)
    run(study(origin), corpus, until="assemble")
    moved = shutil.move(origin, tmp_path / "moved")
    assert "search/a" not in computed(run(study(moved), corpus, until="assemble"))
    assert "search/a" in computed(run(study(stored(bench, seed=1)), corpus, until="assemble"))
    with pytest.raises(InputError, match="a model of this very study"):
        run(study(tmp_path / "study/models/a"), corpus)
    with pytest.raises(InputError, match=r"set data\.tokenizer: unicode"):
        run(study(moved), corpus, settings={"data.tokenizer": "english"})


def test_a_search_starts_from_an_earlier_study_s_best(run, corpus, tmp_path):
    def searching(system, lr):
        return {"name": "s", "systems": {system: {"model": "banditsum", "params": {"steps": 2, "lr": lr}}}}

    run(searching("old", 0.0123), corpus, out=tmp_path / "old", until="assemble")
    new = searching("new", {"loguniform": [1e-3, 1e-1], "start": 0.05})
    run(new | {"init_from": str(tmp_path / "old")}, corpus, until="assemble")
    assert trials_of(tmp_path / "study", "search/new")[0]["sampled"] == {"lr": 0.0123}


def test_a_combined_model_stands_for_its_main_part(bench, tmp_path):
    first, second = stored(bench), stored(bench, seed=1)
    save_ensemble([first, second], [2, 1], tmp_path / "ensemble")
    shutil.copytree(second, tmp_path / "routed/late")
    describe_model(tmp_path / "routed", "lead_classify_sum", 3, 100, "unicode", cutoff=0.5)
    digests = [
        StoredModel.read(f).digest for f in (first, second, tmp_path / "ensemble", tmp_path / "routed")
    ]
    assert digests[2:] == digests[:2]
    assert digests[0] != digests[1]


def test_what_holds_no_weights_is_refused(run, bench, corpus, tmp_path):
    save_lead(tmp_path / "first")
    damaged = stored(bench)
    (damaged / WEIGHTS).write_bytes(b"cut")
    cases = {"lead": "no weights", tmp_path / "first": "no weights", damaged: "damaged"}
    for origin, message in (cases | {tmp_path / "absent": "There is no model"}).items():
        with pytest.raises(InputError, match=f"^init_from: .*{message}"):
            run(study(origin), corpus)
