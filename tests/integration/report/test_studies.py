"""What the report shows and leaves out, for studies of different shapes."""

import copy
import shutil
from xml.etree import ElementTree

import pytest

import leadsum
from orchestrator.report import scores
from orchestrator.report.context import ReportContext
from orchestrator.report.outputs import StudyOutputs
from orchestrator.report.overview import answer
from orchestrator.report.published import is_cnn_daily_mail
from orchestrator.stages.context import StudyContext
from orchestrator.storage.study_folder import open_study
from orchestrator.study.stored import stored_context
from tests.integration.report.hostile import read_table
from tests.planted import planted_documents
from trainables.corpus.document import Document
from trainables.corpus.preparation import Preparation
from trainables.corpus.preparing import write_corpus


@pytest.fixture
def context(study):
    return ReportContext(
        StudyOutputs(stored_context(*open_study(study.folder))), copy.deepcopy(study.results)
    )


def files(folder):
    paths = [folder / "report.html", *folder.glob("tables/*"), *folder.glob("figures/*")]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_rebuilding_gives_the_same_bytes(study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "copy")
    for name in files(folder):
        (folder / name).unlink()
    leadsum.report(folder)
    assert files(folder) == files(study.folder)


def test_the_papers_figures_are_exported(study):
    figures = {path.stem: ElementTree.parse(path) for path in study.folder.glob("figures/*.svg")}
    assert figures.keys() >= {
        "gains", "extremes-latest", "training-score", "affinity-by-position", "picks-by-position",
        "article-1", "sweep-validation", "sweep-test", "calibration", "score-by-rank", "candidate-quality",
        "first-choice-1", "search-1", "surface-beta-1", "surface-threshold-4",
    }  # fmt: skip
    assert "Test: analysis only" in figures["sweep-test"].getroot().itertext()
    assert not list(study.folder.glob("tables/*published*"))


def test_an_untested_synthetic_study_of_one_system(tmp_path, monkeypatch):
    read, split = set(), StudyContext.split
    monkeypatch.setattr(StudyContext, "split", lambda self, name: read.add(name) or split(self, name))
    study = {
        "name": "one",
        "sentences": 1,
        "data": {"limit": 5},
        "systems": {"banditsum": {"model": "banditsum", "params": {"encoder": "light", "epochs": 1}}},
        "analyses": {"by": "desk"},
    }
    leadsum.run(study, out=tmp_path / "one", until="assemble", in_process=True)
    written = files(tmp_path / "one")
    page = written["report.html"].decode()
    assert "test" not in read
    assert "The test split has not been scored." in page
    assert "have no field “desk”. Their fields are: source." in page
    assert "Lead-1" in page
    assert [name for name in ("routing", "classifiers", "search") if f'id="{name}"' in page] == []
    assert [name for name, content in written.items() if b"synthetic data" not in content.lower()] == []


@pytest.mark.parametrize(
    ("recommended", "interval", "headline"),
    [
        ("banditsum_kl", (1, 3), "Use BanditSum+KL: it beats the lead by 2.00 mean ROUGE."),
        ("banditsum_kl", (-1, 3), "it is not shown to beat the lead."),
        ("banditsum_kl", (-3, -1), "it loses to the lead on test."),
        ("lead", (1, 3), "Use the lead"),
        ("random", (1, 3), "No model did better than picking sentences at random."),
    ],
)
def test_the_headline_claims_only_what_the_interval_shows(context, recommended, interval, headline):
    context.results["recommended"] = recommended
    low, high = interval
    context.outputs.lead_k = 3  # so that the lead is also the best Lead-k
    context.comparison("banditsum_kl", "lead").update(difference=(low + high) / 2, low=low, high=high)
    assert headline in answer(context).headline


@pytest.mark.parametrize(
    ("routing", "low", "opening"),
    [
        ("routed", 0.1, "Routing paid."),
        ("routed", -0.1, "Routing is not shown to pay."),
        ("base", -0.1, "Routing did not pay."),
    ],
)
def test_whether_routing_paid(context, routing, low, opening):
    context.results["chosen"]["routing"] = routing
    context.comparison("lead_classify_sum", context.results["chosen"]["base"]).update(low=low, high=1)
    assert answer(context).paragraphs[1].startswith(opening)


def test_published_gains(context, monkeypatch):
    monkeypatch.setattr(ReportContext, "is_comparable", True)
    table = next(block for block in scores.scores_section(context) if block.name == "published")
    gain = next(row[-2] for row in table.rows if row[0].name == "banditsum_kl")
    assert gain == pytest.approx((1.75 + 1.43 + 1.98) / 3)


@pytest.mark.parametrize(
    ("opening", "source", "expected"),
    [
        ("LONDON (CNN) -- Rain fell.", "", True),
        ("london -lrb- cnn -rrb- rain fell .", "", True),
        ("Rain fell.", "dailymail", True),
        ("Rain fell, CNN reported.", "bbc", False),
    ],
)
def test_the_corpus_is_recognised_by_its_content(tmp_path, opening, source, expected):
    documents = [
        Document(d.id, [opening, *d.sentences], d.reference, {"source": source})
        for d in planted_documents(10, 0, 0)
    ]
    assert is_cnn_daily_mail(write_corpus(documents, tmp_path, Preparation()).split("train")) is expected


def test_ranking_table(study):
    row, found = read_table(study.folder, "ranking")["_bertsum"], study.results["ranking"]["_bertsum"]
    assert float(row["Found, of the true top: 20"]) == found["validation"]["found"]["20"]
