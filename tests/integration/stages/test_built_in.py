import subprocess
import sys

import pytest

import leadsum
from search_spaces.loading import TINY_BERT
from tests import CHECKOUT
from trainables.errors import MachineError

SYSTEMS = {
    "demo": {
        "coverage", "banditsum", "banditsum_kl", "subset_ranker", "late", "lead_classify_sum",
        "oracle_classifier",
    },
    "laptop": {"coverage", "banditsum", "banditsum_kl", "subset_ranker", "late", "lead_classify_sum_gain"},
    "perturbations": {"banditsum", "banditsum_random", "banditsum_reverse", "banditsum_insert_lead3"},
    "ranking": {"bertsum", "matchsum", "summary_ranker", "summary_ranker_fixed", "subset_ranker"},
    "thesis": {
        "banditsum", "banditsum_kl", "banditsum_entropy", "banditsum_pretrain", "kl_only", "banditsum_bert",
        "banditsum_bert_kl", "early", "late", "lead_classify_sum", "lead_classify_sum_thesis",
    },
}  # fmt: skip


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_smoke_run_passes_through_every_stage_of_the_full_study(name, run):
    if name in ("thesis", "ranking"):
        from orchestrator.study.inputs import _hub_revision

        try:
            _hub_revision(TINY_BERT)
        except (leadsum.InputError, MachineError) as error:
            pytest.skip(str(error))
    results = run(name, None, settings={"scale": "smoke", "data.limit": 16})
    assert results["systems"].keys() >= SYSTEMS[name]
    assert results["stages"].keys() == leadsum.dry_run(name)["stages"].keys()
    assert not any(stage["failed"] for stage in results["stages"].values())
    assert results["data"]["synthetic"] is True
    assert "synthetic" in results["warnings"][0]


def test_a_dry_run_counts_trials_and_gpus_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one, four = (leadsum.dry_run("thesis", settings={"resources.workers": n}) for n in (1, 4))
    assert one["stages"]["search/classifier"]["trials"] == 40
    assert (one["gpus_per_trial"], four["gpus_per_trial"]) == (1, 4)
    assert four["shortest_hours"] < one["shortest_hours"] < one["hours"]
    assert one["disk_gb"] > 1
    assert not list(tmp_path.iterdir())


def test_a_study_runs_from_one_csv_of_raw_articles(run, shared_data):
    results = run("demo", shared_data / "formats/huggingface.csv")
    assert results["data"]["documents"] == {"train": 40, "validation": 5, "test": 5}
    assert any("intervals are wide" in warning for warning in results["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(source, tmp_path):
    """Only leadsum is installed afresh; its libraries are this environment's."""
    pip, address = [sys.executable, "-m", "pip", "--quiet"], f"git+file://{CHECKOUT}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, address], check=True)
        (address,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", address], check=True)
    program = "import leadsum.cli as cli; print(cli.__file__); cli.main()"
    command = [
        "env",
        f"PYTHONPATH={tmp_path}/site",
        sys.executable,
        "-c",
        program,
        "run",
        "--set",
        "scale=smoke",
    ]
    printed = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert printed.startswith(f"{tmp_path}/site/")
    assert "synthetic" in (tmp_path / "runs/demo/report.html").read_text()
