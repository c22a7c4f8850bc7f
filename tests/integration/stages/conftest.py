import contextlib

import pytest

import leadsum
from tests.integration.stages.material import write_corpus
from trainables.corpus.sample import sample_documents


class _NoTracker(contextlib.AbstractContextManager):
    def __init__(self, *args, **options):
        pass

    def __exit__(self, *error):
        pass

    def sync(self, *args):
        pass

    log_artifact = register_model = sync


@pytest.fixture
def run(monkeypatch, tmp_path):
    """A study in this process, without MLflow and the page, which have tests of their own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("orchestrator.study.driver.Tracker", _NoTracker)
    monkeypatch.setattr(
        "orchestrator.report.page.write_report", lambda _, __, to: (to / "report.html").touch()
    )

    def run(study, data, out=tmp_path / "study", **options):
        return leadsum.run(study, data=data, out=out, in_process=True, **options)

    return run


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    documents = sample_documents(train=96, validation=40, test=40)
    return write_corpus(tmp_path_factory.mktemp("corpus"), documents)
