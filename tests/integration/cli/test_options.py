"""The commands' options, which are derived from the public functions."""

import dataclasses
import inspect
import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

import leadsum
from leadsum.cli.commands import COMMANDS
from trainables.corpus.readers import ReadOptions

READING = "--text-field --summary-field --id-field --language --encoding --references-field --group-field"
LENGTHS = "--sentences --words --max-sentences"
FLAGS = {
    "run": f"--data --out --time --set {LENGTHS} --address --until --dry-run --in-process {READING} --json "
    "--teacher --teacher-url --instruction",
    "audit": f"--split --per-document --sentences --max-sentences --tokenizer --seed --limit --processes "
    f"{READING} --json",
    "summarize": f"{LENGTHS} --explain --html --revision --device --text-field --id-field --language "
    "--encoding --json",
    "evaluate": f"--data --split --predictions --references --perl --plugin {LENGTHS} --tokenizer {READING} "
    "--json",
    "compare": f"--data --split --references --objective --plugin {LENGTHS} --tokenizer {READING} --json",
    "prepare": f"--out --sentences --max-sentences --tokenizer --seed --limit --processes {READING} --json",
    "doctor": "--out --address --set --timeout --json",
    "status": "--json",
    "report": "",
    "ui": "--port",
    "init": "--out",
}
FUNCTIONS = [getattr(leadsum, name) for name in leadsum.__all__ if name.islower()]


@pytest.fixture(scope="module")
def app():
    app = typer.Typer(rich_markup_mode=None)
    for command in COMMANDS:
        app.command()(command)
    return app


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_has_its_documented_flags_and_explains_each(app, name):
    parameters = typer.main.get_command(app).commands[name].params
    flags = [flag for parameter in parameters for flag in parameter.opts if flag.startswith("--")]
    assert sorted(flags) == sorted(FLAGS[name].split())
    assert all(parameter.help and "Python," not in parameter.help for parameter in parameters)


def test_what_is_typed_reaches_the_function_in_its_own_types(app, monkeypatch):
    calls = []
    monkeypatch.setattr(leadsum, "dry_run", lambda **arguments: calls.append(arguments))
    typed = (
        "run --dry-run --json --set a=1 --set b=2 --sentences auto --max-sentences 9 --words 7 --id-field 5"
    )
    assert CliRunner().invoke(app, typed).exit_code == 0
    lengths = {"sentences": "auto", "max_sentences": 9, "words": 7}
    assert calls == [{"study": "demo", "settings": ["a=1", "b=2"], "id_field": "5", **lengths}]


def test_run_s_arguments_change_the_study_and_win_over_its_settings():
    assert leadsum.dry_run(settings=["sentences=4"])["sentences"] == 4
    assert leadsum.dry_run(settings=["sentences=4"], sentences=2)["sentences"] == 2
    with pytest.raises(TypeError, match="sentence"):
        leadsum.dry_run(sentence=2)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_docstring_has_every_argument_an_example_and_the_result(function):
    signature, docstring = inspect.signature(function), inspect.getdoc(function)
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    \**(\w+):", section, re.MULTILINE) == list(signature.parameters)
    assert "Example:" in docstring
    assert ("Returns:" in docstring) == (signature.return_annotation is not None)


def test_the_public_reading_options_are_those_of_the_readers():
    assert list(leadsum.Reading.__annotations__) == [field.name for field in dataclasses.fields(ReadOptions)]


def test_scoring_predictions_and_refusing_a_typo_import_no_torch(tmp_path):
    (tmp_path / "p.txt").write_text("Rain fell.")
    program = """
import sys, leadsum
print(leadsum.evaluate(predictions="p.txt", references="p.txt")["mean"])
try:
    leadsum.run(settings={"sentenses": 2})
except leadsum.InputError:
    print("torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["100.0", "False"]


def test_the_commands_work_without_docstrings():
    assert "--data" in subprocess.check_output(
        [sys.executable, "-OO", "-m", "leadsum", "run", "-h"], text=True
    )
