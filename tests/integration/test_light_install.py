"""The light install's list is true, and so is each model's."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest

from tests import CHECKOUT
from tests.lead_model import save_lead
from trainables.inference.loading import load_summarizer
from trainables.inference.requirements import distribution_name, light_requirements, model_requirements
from trainables.saved import save_trainable

PAGE = CHECKOUT / "tests/cases/page.html"
LINES = [line for group in light_requirements().values() for line in group]

# Prints what `trainables` imports to serve the models, and then which heavy libraries the commands loaded.
SCRIPT = """
import builtins, contextlib, io, json, sys
asked, plain_import = set(), builtins.__import__
def watched_import(name, scope=None, *rest, **more):
    if (scope or {}).get("__name__", "").startswith("trainables"):
        asked.add(name.partition(".")[0])
    return plain_import(name, scope, *rest, **more)
builtins.__import__ = watched_import
from pathlib import Path
from trainables.inference.loading import load_summarizer
page, *folders = sys.argv[1:]
for folder in folders:
    load_summarizer(Path(folder)).warm_up().summarize(Path(page).read_text())
print(json.dumps(sorted(asked)))

import leadsum
from leadsum.cli import main
for folder in folders:
    leadsum.load_model(folder)
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()) as output:
        main(["summarize", folder, page])
    assert output.getvalue()
print(json.dumps(sorted({"boto3", "mlflow", "optuna", "ray", "transformers"} & set(sys.modules))))
"""


def distributions(modules):
    providers = metadata.packages_distributions()
    others = set(modules) - {"trainables", *sys.stdlib_module_names}
    return {distribution_name(name) for module in others for name in providers[module]}


def names(lines):
    return set(map(distribution_name, lines))


def test_the_list_agrees_with_the_package():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    assert set(LINES) - set(project["project"]["dependencies"]) == set()


def test_the_list_is_what_the_source_imports():
    modules = set()
    for path in (CHECKOUT / "trainables").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    for_transformers_and_cards = {"tokenizers", "transformers", "pyyaml"}
    assert distributions(modules) - for_transformers_and_cards == names(LINES) - {"typer"}


@pytest.mark.parametrize("kind", ["lead", "light"])
def test_a_model_imports_what_it_lists_and_nothing_heavy(bench, routed, tmp_path, kind):
    if kind == "lead":
        save_lead(tmp_path)
        folders = [tmp_path]
    else:
        folders = [routed(0.5), *(bench.saved(bench.model(n), n) for n in ("coverage", "subset_ranker"))]
        path = folders[0] / "model.json"  # so that both tokenisers are used
        path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer": "english", "checksum": None}))
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, PAGE, *folders], cwd=CHECKOUT, text=True)
    asked, heavy = map(json.loads, output.splitlines())
    assert heavy == []
    for folder in folders:
        assert names(model_requirements(folder)) == distributions(asked)


def test_a_transformer_and_a_plugin_add_their_own(bench, folder, tmp_path):
    light = names(model_requirements(folder))
    transformer = bench.saved(bench.model("banditsum", encoder="transformer"), "banditsum")
    assert names(model_requirements(transformer)) - light == {"tokenizers", "transformers"}
    plugins = {"mine.py": "import os, trainables.base\nfrom yaml import safe_load"}
    save_trainable(bench.model("banditsum"), "banditsum", tmp_path / "model", plugins)
    assert names(model_requirements(tmp_path / "model")) - light == {"pyyaml"}


@pytest.mark.slow
def test_a_clean_light_install_summarises_a_web_page(bench, tmp_path):
    source, binaries = tmp_path / "source", tmp_path / "venv/bin"
    for package in ("leadsum", "orchestrator", "search_spaces", "trainables"):
        shutil.copytree(CHECKOUT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, source)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments, status=0):
        done = subprocess.run(
            [program, *arguments], capture_output=True, text=True, env=environment, cwd=tmp_path
        )
        assert done.returncode == status, done.stderr
        return done

    run(sys.executable, "-m", "venv", binaries.parent)
    install = [binaries / "pip", "install", "--no-compile"]
    run(*install, f"torch=={metadata.version('torch').partition('+')[0]}")
    run(*install, "--no-deps", source)
    (shipped,) = binaries.parent.glob("lib/*/site-packages/trainables/requirements.txt")
    run(*install, "-r", shipped)
    installed = names(run(binaries / "pip", "freeze").stdout.splitlines())
    assert installed & {"mlflow", "optuna", "ray", "transformers"} == set()

    model = bench.saved(bench.model("coverage"), "coverage")
    done = run(binaries / "leadsum", "summarize", model, PAGE, "--json", "--html", "why.html")
    assert json.loads(done.stdout)["summary"] == load_summarizer(model).summarize(PAGE.read_text()).sentences
    assert "<mark>" in (tmp_path / "why.html").read_text()
    for command in (["run", "demo"], ["summarize", "models:/news/1", PAGE]):
        message = run(binaries / "leadsum", *command, status=2).stderr
        assert "is not installed" in message
        assert "Traceback" not in message
