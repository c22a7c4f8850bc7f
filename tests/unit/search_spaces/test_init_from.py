"""What `init_from` does to a study's search spaces."""

from pathlib import Path

import pytest

from search_spaces.init_from import EarlierStudy, Winner, fine_tuning_spaces, started_spaces
from search_spaces.loading import load_study
from search_spaces.spaces import StoredModel
from trainables.errors import InputError

PARAMS = {"encoder": "bilstm", "units": 8, "glove": "/gone.txt", "hidden": 7, "beta": 0.5, "samples": 3}
STORED = StoredModel(Path("model"), "0123", "banditsum", PARAMS, "english")
RANGE = {"loguniform": [1e-3, 1e-1], "start": 0.01}


def study(defaults=None, **systems):
    systems = {name: {"model": "banditsum"} | system for name, system in systems.items()}
    return load_study({"name": "s", "defaults": defaults or {}, "systems": systems})


def test_the_architecture_is_the_stored_one_and_the_rest_is_the_study_s(caplog):
    caplog.set_level("INFO", "leadsum")
    own, light = {"params": {"samples": 5, "units": 8}}, {"params": {"encoder": "light"}}
    spaces = fine_tuning_spaces(study({"hidden": 20}, a=own, b=light, c={"model": "bertsum"}), STORED)
    assert [space.initial for space in spaces.values()] == [STORED, None, None]
    assert spaces["a"].given.items() >= {"encoder": "bilstm", "hidden": 7, "samples": 5}.items()
    assert "beta" not in spaces["a"].given
    assert spaces["b"].given == {"hidden": 20, "encoder": "light"}
    assert "defaults.hidden" in caplog.text
    assert "from scratch, since the model or the encoder differs: b, c" in caplog.text


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ({"params": {"units": 9}}, "systems.a.params.units conflicts with init_from.*units 8"),
        ({"params": {"hidden": {"choice": [7, 8]}}}, "params.hidden conflicts"),
        ({"params": {"encoder": {"grid": ["light", "bilstm"]}}}, "params.encoder conflicts"),
        ({"search": {"params": {"units": 4}}}, "search.params.units conflicts"),
        ({"params": {"encoder": "light"}}, "no effect: it holds a banditsum model with the bilstm encoder"),
    ],
)
def test_a_conflict_is_refused_with_its_cause(system, message):
    with pytest.raises(InputError, match=message):
        fine_tuning_spaces(study(a=system), STORED)


def test_searches_start_from_the_winner_of_their_name_or_else_their_model():
    winners = [
        Winner("best_one", "banditsum", {"lr": 0.02, "hidden": 50}),
        Winner("a", "banditsum", {"lr": 0.03, "hidden": 5}),
        Winner("c", "coverage", {"lr": 0.04}),
    ]
    searched = study({"lr": RANGE, "hidden": {"integers": [10, 90]}}, a={}, b={}, c={"model": "bertsum"})
    spaces = started_spaces(searched, EarlierStudy("old", winners))
    starts = {name: {p: d.start for p, d in space.searched.items()} for name, space in spaces.items()}
    assert starts == {"a": {"lr": 0.03, "hidden": None}, "b": {"lr": 0.02, "hidden": 50}, "c": {"lr": 0.01}}
    with pytest.raises(InputError, match=r"no effect.*old/models/SYSTEM"):
        started_spaces(study({"lr": 0.01}, a={}), EarlierStudy("old", winners))


@pytest.mark.parametrize("name", ["runs/old", "runs/mistyped", "owner/model", "models:/m/1", "s3://b/m"])
def test_a_path_is_relative_to_the_study_s_file(tmp_path, name):
    (tmp_path / "runs/old").mkdir(parents=True)
    (tmp_path / "s.yaml").write_text(f"init_from: {name}\nsystems: {{a: {{model: banditsum}}}}")
    expected = str(tmp_path / name) if name.startswith("runs") else name
    assert load_study(tmp_path / "s.yaml").init_from == expected


def test_a_stored_model_s_neighbours_index_no_new_corpus_unasked():
    stored = StoredModel(Path("model"), "0123", "coverage", {"encoder": "light", "neighbours": 32}, "english")
    with pytest.raises(InputError, match=r"would hold this corpus's training summaries.*neighbours: 32"):
        fine_tuning_spaces(study(a={"model": "coverage"}), stored)
    spaces = fine_tuning_spaces(study({"neighbours": 32}, a={"model": "coverage"}), stored)
    assert spaces["a"].given["neighbours"] == 32
