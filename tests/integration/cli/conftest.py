import pytest
import typer
from typer.testing import CliRunner

from leadsum.cli.commands import COMMANDS
from tests.integration.cli.samples import records, write_lines


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def corpus(tmp_path):
    return write_lines(tmp_path / "my news.jsonl", records(20))


@pytest.fixture
def command():
    """Runs a command in this process and gives what it printed. Its errors are raised."""
    app = typer.Typer()
    for function in COMMANDS:
        app.command()(function)

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run
