import json
import random
import re
import subprocess
import sys

import jsonschema
import pytest

import leadsum
from leadsum.cli.options import STUDIES
from search_spaces.loading import BUILT_IN, built_in_studies, load_study, read_yaml
from search_spaces.spaces import build_spaces
from trainables.errors import InputError

TEXT = """\
name: café
defaults: {encoder: light, epochs: 2}
systems:
  kl:
    model: banditsum
    trials: 12
    params:
      regularizer: {choice: [kl, none]}
      beta: {loguniform: [1e-4, 1], start: 0.0095, when: {regularizer: kl}}
      lr: 1e-3
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "study.yaml").write_text(TEXT, encoding="utf-8")
    return tmp_path / "study.yaml"


def test_exponents_are_numbers(file):
    params = load_study(file, ["systems.kl.params.weight_decay=5E-2"]).systems["kl"].params
    assert (params["lr"], params["beta"].loguniform, params["weight_decay"]) == (0.001, [0.0001, 1], 0.05)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_the_same_study(file, encoding):
    expected = load_study(file)
    file.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_study(file) == expected


def test_a_value_replaces_a_distribution_and_null_drops_a_system():
    study = load_study("demo", ["systems.banditsum_kl.params.beta=0.5", "systems.banditsum=null"])
    assert study.systems["banditsum_kl"].params["beta"] == 0.5
    assert list(study.systems) == ["banditsum_kl", "subset_ranker", "coverage"]


def test_a_setting_changes_one_system_though_anchors_share_its_value():
    study = load_study("thesis", ["systems.banditsum_kl.params.beta.start=0.5"])
    assert [study.systems[name].params["beta"].start for name in ("banditsum_kl", "banditsum_entropy")] == [
        0.5,
        0.0095,
    ]


def test_smoke_applies_before_other_settings():
    study = load_study("thesis", ["systems.banditsum_kl.trials=7", "scale=smoke"])
    assert [study.systems[name].trials for name in ("banditsum_kl", "banditsum")] == [7, 2]
    assert study.resources.gpus_per_worker == 0


def test_paths_in_a_file_are_relative_to_it_and_those_in_settings_to_the_shell(file, tmp_path, monkeypatch):
    file.write_text(TEXT + "data: {path: corpus/*.csv}\n", encoding="utf-8")
    monkeypatch.chdir(tmp_path.parent)
    study = load_study(file, ["plugins=[mine.py]"])
    assert (study.data.path, study.plugins) == (f"{tmp_path}/corpus/*.csv", [f"{tmp_path.parent}/mine.py"])


def test_a_system_overrides_only_the_resources_that_it_names():
    study = load_study("ranking", {"systems.bertsum.resources.workers": 4})
    assert (study.resources_of("bertsum").workers, study.resources_of("bertsum").gpus_per_worker) == (4, 1)
    assert study.resources_of("matchsum").workers == 1


def test_fixing_a_condition_drops_what_depends_on_it():
    spaces = build_spaces(load_study("demo", ["assembly.classifier.params.target=gain"]))
    assert spaces["classifier"].searched.keys() == {"architecture", "lr"}


def test_a_default_applies_only_where_it_has_an_effect():
    spaces = build_spaces(load_study("thesis", {"defaults.glove": "vectors.txt"}))
    assert "glove" in spaces["banditsum"].given
    assert "glove" not in spaces["banditsum_bert"].given


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("systems.kl.trails=2", "systems.kl.trails: Unknown key 'trails'. Did you mean 'trials'?"),
        ("systems.kl.params.betta=1", "Did you mean 'beta'?"),
        ("systems.kl.params.lr={log_uniform: [1, 2]}", "Did you mean 'loguniform'?"),
        ("systems.kl.params.lr=[1, 2]", "a parameter is one value, or a distribution"),
        ("systems.kl.params.lr={loguniform: [0, 1]}", "loguniform needs positive ends"),
        ("systems.kl.params.lr={uniform: [2, 1]}", "low end below its high end"),
        ("systems.kl.params.lr={uniform: [1, 2], start: 3}", "start must lie in"),
        ("systems.kl.params.lr={uniform: [1, 2], choice: [1]}", "exactly one of"),
        ("systems.kl.params.lr=-1", "lr must be above 0, but got -1"),
        ("systems.kl.params.lr=.nan", "systems.kl.params.lr"),
        ("systems.kl.params.lr=fast", "lr must be a valid number, but got 'fast'"),
        ("systems.kl.params.hidden={uniform: [8, 64]}", "hidden must be a valid integer"),
        ("systems.kl.params.beta.when={regulariser: kl}", "Did you mean 'regularizer'?"),
        ("systems.kl.params.regularizer=kll", "Did you mean 'kl'?"),
        ("systems.kl.params.units=8", "Unknown parameter 'units'"),
        ("systems.kl.params.warmup_steps=8", "has no effect: the schedule is not noam"),
        ("systems.kl.trials=true", "valid integer"),
        ("systems.kl.model=bandit_sum", "Did you mean 'banditsum'?"),
        ("systems.kl.model=lead_classifier", "is not a summariser"),
        ("systems.lead.model=banditsum", "The name 'lead' is taken"),
        ("systems.m.model=matchsum", "takes inputs: {extractor: SYSTEM}"),
        ("systems.m={model: pretrained_coverage, inputs: {base: kl}}", "a coverage system; kl is a bandit"),
        ("systems.kl=null", "systems: dictionary should have at least 1 item"),
        ("defaults.encoder=lite", "Did you mean 'light'?"),
        ("defaults.epoch=1", "Did you mean 'epochs'?"),
        ("assembly={base: lk, late: {model: banditsum}}", "assembly.base: Unknown system 'lk'"),
        ("assembly={base: kl}", "needs the key assembly.late"),
        ("seed={", "is not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(file, setting, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build_spaces(load_study(file, [setting]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is no study file"),
        (TEXT + "      lr: 1\n", "line 11 is not valid YAML: 'lr' is given twice"),
        ("systems:\n\ta: 1\n", "line 2 is not valid YAML"),
        ("a: &a [*a]\n", "refers to itself"),
        ("a: !!python/name:os.getcwd\n", "is not valid YAML"),
        ("[" * 5000, "is not valid YAML"),
    ],
    ids=["empty", "twice", "tab", "circle", "python", "deep"],
)
def test_a_damaged_file_is_named(file, text, message):
    file.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        load_study(file)


def test_a_mutated_file_loads_or_is_refused_but_never_crashes(file):
    rng, text, refused = random.Random(0), (BUILT_IN / "laptop.yaml").read_text(), 0
    debris = [*"{}[]:,&*!|>-'\"\n\t\0", "null", "1e999", "-1", "true", "!!int ", "!!float ", "0x", "<<: "]
    for _ in range(400):
        at = rng.randrange(len(text))
        file.write_text(text[:at] + rng.choice(debris) + text[at + rng.randrange(12) :], encoding="utf-8")
        try:
            build_spaces(load_study(file, ["scale=smoke"]))
        except InputError:
            refused += 1
    assert 100 < refused < 400


def test_init_writes_a_study_that_loads_and_a_schema_that_holds_every_built_in(tmp_path):
    path = leadsum.init("demo", tmp_path / "mine.yaml")
    assert load_study(path) == load_study("demo")
    schema = json.loads((tmp_path / "study.schema.json").read_text())
    assert sorted(STUDIES) == built_in_studies()
    for name in STUDIES:
        jsonschema.validate(read_yaml(BUILT_IN / f"{name}.yaml"), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(read_yaml(path) | {"defaults": {"schedule": "cosine"}}, schema)
    with pytest.raises(InputError, match="File exists"):
        leadsum.init("laptop", path)


def test_help_and_completion_import_nothing_heavy():
    block = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'torch', 'ray', 'mlflow']))"
    command = [sys.executable, "-c", f"{block}; import leadsum; from leadsum.cli import main; main()"]
    assert "--dry-run" in subprocess.check_output([*command, "run", "--help"], text=True)
    asking = ["env", "_LEADSUM_COMPLETE=complete_bash", "COMP_WORDS=leadsum run la", "COMP_CWORD=2"]
    assert subprocess.check_output([*asking, *command], text=True).split() == ["laptop"]


def test_every_public_name_is_there_and_documented():
    assert all(getattr(leadsum, name).__doc__ for name in leadsum.__all__)
