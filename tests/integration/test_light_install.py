"""The light install has the full one's code and enough libraries, and a model lists those that it imports."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata

import pyarrow
import pyarrow.parquet
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import leadsum
from tests import CASES, CHECKOUT
from tests.lead_model import save_lead
from tests.services import program
from trainables.errors import LIGHT_EXTRAS
from trainables.inference.requirements import model_requirements
from trainables.saved import save_trainable

PAGE = CASES / "page.html"
FULL = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
LIGHT = tomllib.loads((CHECKOUT / "light/pyproject.toml").read_text())["project"]
EXTRAS = LIGHT["optional-dependencies"]
PACKAGES = ("leadsum", "orchestrator", "search_spaces", "trainables")
PROVIDERS = metadata.packages_distributions() | {"google": ["protobuf"]}  # a namespace that several share

# Prints the modules that `trainables` imports to serve the models.
SERVE = """
import builtins, json, sys
asked, plain_import = set(), builtins.__import__
def watched_import(name, scope=None, *rest, **more):
    if (scope or {}).get("__name__", "").startswith("trainables"):
        asked.add(name.partition(".")[0])
    return plain_import(name, scope, *rest, **more)
builtins.__import__ = watched_import
from pathlib import Path
from trainables.inference.loading import load_summarizer
from trainables.text.files import read_file
documents, *folders = map(Path, sys.argv[1:])
for folder in folders:
    model = load_summarizer(folder).warm_up()
    for path in documents.iterdir():
        assert model.summarize(read_file(path.read_bytes(), path.name).sentences).sentences
print(json.dumps(sorted(asked)))
"""

# Runs the command on each model, and prints which heavy libraries that has loaded.
SUMMARIZE = """
import contextlib, io, json, sys
import leadsum
from leadsum.cli import main
documents, *folders = sys.argv[1:]
for folder in folders:
    leadsum.load_model(folder)
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()) as output:
        main(["summarize", folder, documents])
    assert output.getvalue()
heavy = ("boto3", "mlflow", "optuna", "ray", "transformers")
print(json.dumps([name for name in heavy if sys.modules.get(name)]))
"""


def names(lines):
    return {canonicalize_name(Requirement(line).name) for line in lines}


def distributions(modules):
    others = set(modules) - {*PACKAGES, *sys.stdlib_module_names}
    return {canonicalize_name(name) for module in others for name in PROVIDERS[module]}


def installed_by(lines):
    """The distributions that pip would install for these requirements, by the metadata of those here."""
    seen, waiting = set(), list(map(Requirement, lines))
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                further = map(Requirement, metadata.requires(wanted.name) or ())
                waiting += [r for r in further if not r.marker or r.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def with_only(lines, script):
    """The script, run as if only these requirements had been installed."""
    present = installed_by(lines)
    absent = [m for m in PROVIDERS if (providers := distributions([m])) and providers.isdisjoint(present)]
    return f"import sys; sys.modules |= dict.fromkeys({absent})\n{script}"


def python(script, *arguments, status=0):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(autouse=True)
def own_registry(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")


@pytest.fixture
def documents(tmp_path):
    """A folder with a file of each format that needs a library."""
    from matplotlib.figure import Figure

    folder, text = tmp_path / "documents", "The river rose overnight. Two roads are closed."
    folder.mkdir()
    shutil.copy(PAGE, folder)
    shutil.copy(CASES / "notes.md", folder / "minutes.md")  # a folder's notes are passed over
    (folder / "talk.vtt").write_text(f"WEBVTT\n\n00:01.000 --> 00:04.000\n{text}\n")
    (folder / "old.txt").write_bytes(
        ("Le café du marché a fermé très tôt, après l’été. " * 9).encode("cp1252")
    )
    figure = Figure()
    figure.text(0.1, 0.5, text)
    figure.savefig(folder / "figure.pdf")
    with zipfile.ZipFile(folder / "letter.docx", "w") as word:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        body = f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body>"
        word.writestr("word/document.xml", f'<w:document xmlns:w="{space}">{body}</w:document>')
    return folder


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "articles.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"text": ["The river rose. Two roads are closed."]}), path)
    return path


def test_the_two_projects_agree():
    assert LIGHT["version"] == f"{FULL['version']}+light"
    for field in ("name", "requires-python", "scripts", "entry-points"):
        assert LIGHT[field] == FULL[field]
    lines = LIGHT["dependencies"] + [line for extra in EXTRAS.values() for line in extra]
    assert set(lines) - set(FULL["dependencies"]) == set()


def test_neither_asks_an_index_for_leadsum():
    for project in (FULL, LIGHT):
        for lines in (project["dependencies"], *project["optional-dependencies"].values()):
            assert "leadsum" not in names(lines)


def test_a_message_names_the_extra_that_brings_a_library():
    assert set(LIGHT_EXTRAS.values()) == set(EXTRAS)
    for module, extra in LIGHT_EXTRAS.items():
        assert distributions([module]) <= installed_by(EXTRAS[extra]) - installed_by(LIGHT["dependencies"])


def test_the_list_is_what_the_source_imports():
    modules = set()
    for path in (CHECKOUT / "trainables").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    assert distributions(modules - set(LIGHT_EXTRAS)) == names(LIGHT["dependencies"]) - {"typer"}


@pytest.mark.parametrize("kind", ["lead", "light"])
def test_a_model_imports_what_it_lists_and_nothing_heavy(bench, routed, documents, tmp_path, kind):
    if kind == "lead":
        folders = [tmp_path / "lead"]
        save_lead(*folders)
    else:
        folders = [routed(0.5), *(bench.saved(bench.model(n), n) for n in ("coverage", "subset_ranker"))]
        path = folders[0] / "model.json"  # so that both tokenisers are used
        path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer": "english", "checksum": None}))
    asked, heavy = map(json.loads, python(SERVE + SUMMARIZE, documents, *folders).stdout.splitlines())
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


def test_the_light_libraries_are_enough_for_the_command(bench, documents):
    model = bench.saved(bench.model("coverage"), "coverage")
    python(with_only(LIGHT["dependencies"], SUMMARIZE), documents, model)


@pytest.mark.parametrize(
    ("extra", "module"),
    [
        ("mlflow", "orchestrator.tracking.mlflow.moved, orchestrator.tracking.mlflow.registry, mlflow"),
        ("s3", "orchestrator.storage.s3"),
        ("transformers", "trainables.encoders.transformer"),
    ],
)
def test_an_extra_is_enough_for_its_code(extra, module):
    python(with_only(LIGHT["dependencies"] + EXTRAS[extra], f"import {module}"))


def test_what_is_missing_is_named_with_its_extra(table):
    command = with_only(LIGHT["dependencies"], "from leadsum.cli import main; main(sys.argv[1:])")
    for arguments, remedy in [
        (["summarize", "lead", table], 'pip install "./light[parquet]"'),
        (["summarize", "models:/news/1", PAGE], 'pip install "./light[mlflow]"'),
        (["run", "demo", "--dry-run"], "`pip install .`"),
    ]:
        (message,) = python(command, *arguments, status=2).stderr.splitlines()
        assert "is not installed" in message
        assert remedy in message
    function = with_only(
        LIGHT["dependencies"], "import leadsum; list(leadsum.summarize('lead', sys.argv[1]))"
    )
    assert "[parquet]" in python(function, table, status=1).stderr.splitlines()[-1]


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout, since building the full wheel leaves files behind."""
    folder = tmp_path / "source"
    for name in (*PACKAGES, "light"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, folder)
    return folder


def build(project, out, *options):
    """The wheel. With no option it is built from the sdist, which is left beside it."""
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", out, *options, project], check=True
    )
    (wheel,) = out.glob("*.whl")
    return wheel


def test_both_wheels_hold_the_same_code(source, tmp_path):
    (source / "trainables/__pycache__").mkdir()
    (source / "trainables/__pycache__/kernel.nbi").touch()

    def code(wheel):
        with zipfile.ZipFile(wheel) as archive:
            return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}

    full = code(build(source, tmp_path / "full", "--wheel"))
    assert "trainables/inference/page.html.j2" in full
    assert code(build(source / "light", tmp_path / "direct", "--wheel")) == full
    assert code(build(source / "light", tmp_path / "from-sdist")) == full


@pytest.mark.slow
def test_a_clean_light_install_summarises_every_format(bench, source, documents, table, tmp_path):
    binaries = tmp_path / "venv/bin"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, status=0):
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def version():
        assert len(list(binaries.parent.glob("lib/*/site-packages/leadsum-*.dist-info"))) == 1
        return run(binaries / "leadsum", "--version").stdout.split()[-1]

    git = [program("git"), "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The source"]):
        run(*git, *step)
    run(sys.executable, "-m", "venv", binaries.parent)
    install = [binaries / "pip", "install", "--no-compile"]
    run(*install, f"torch=={metadata.version('torch').partition('+')[0]}")
    run(*install, f"git+{source.as_uri()}#subdirectory=light")
    run(binaries / "pip", "check")
    assert version() == LIGHT["version"]
    installed = names(run(binaries / "pip", "list", "--format=freeze").stdout.splitlines())
    assert installed & {"boto3", "mlflow", "optuna", "pyarrow", "ray", "transformers"} == set()

    model = bench.saved(bench.model("coverage"), "coverage")
    done = run(binaries / "leadsum", "summarize", model, documents, "--json", "--html", "why.html")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(records) == len(list(documents.iterdir()))
    assert records == [summary.record() for summary in leadsum.summarize(model, documents)]
    assert "<mark>" in (tmp_path / "why.html").read_text()
    for command in (["run", "demo"], ["summarize", "models:/news/1", PAGE], ["summarize", "lead", table]):
        message = run(binaries / "leadsum", *command, status=2).stderr
        assert "is not installed" in message
        assert "Traceback" not in message

    # The full one takes its place, and the light one takes it back. The full one's libraries are left out.
    run(*install, "--no-deps", source)
    assert version() == FULL["version"]
    run(*install, f"{source / 'light'}[parquet]")
    run(binaries / "pip", "check")
    assert version() == LIGHT["version"]
    assert "The river rose." in run(binaries / "leadsum", "summarize", "lead", table).stdout

    wheel = build(source / "light", tmp_path / "dist")
    for archive in (wheel, *wheel.parent.glob("*.tar.gz")):
        run(binaries / "pip", "uninstall", "--yes", "leadsum")
        run(*install, archive)
        run(binaries / "pip", "check")
        assert version() == LIGHT["version"]
