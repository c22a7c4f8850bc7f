from types import SimpleNamespace

import pytest

import leadsum
from tests.integration.report.hostile import write_corpus, write_lines

_RATE = {"loguniform": [1e-3, 1e-2]}
STUDY = {
    "name": "hostile",
    "defaults": {"encoder": "light", "epochs": 1, "validations": 2},
    "systems": {
        "banditsum_kl": {
            "model": "banditsum",
            "trials": 2,
            "seeds": 2,
            "params": {"regularizer": "kl", "beta": {"loguniform": [1e-3, 1]}, "lr": _RATE},
        },
        "_bertsum": {"model": "bertsum", "params": {"layers": 1, "heads": 2, "feedforward": 16}},
    },
    "assembly": {
        "late": {"model": "banditsum"},
        "classifier": {"trials": 2, "params": {"removal": {"grid": [0, 0.5]}}},
    },
    "analyses": {"by": "desk", "perturbations": ["_bertsum"], "ranking": {"documents": 10}},
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Its imported system is the lead, for the first 8 test documents."""
    root = tmp_path_factory.mktemp("report")
    splits = write_corpus(root / "corpus")
    write_lines(
        root / "other.jsonl", [{"id": r["id"], "summary": r["article"][:3]} for r in splits["test"][:8]]
    )
    imports = {"imports": {"other": {"predictions": str(root / "other.jsonl")}}}
    results = leadsum.run(STUDY | imports, data=root / "corpus", out=root / "study", in_process=True)
    return SimpleNamespace(folder=root / "study", results=results, splits=splits)
