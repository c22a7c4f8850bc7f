import json

import pytest
from rouge_score.rouge_scorer import RougeScorer

import leadsum
from orchestrator.stages.training import TrainingJob
from trainables.corpus.sample import sample_documents

COVERAGE = {"word_width": 4, "word_documents": 2, "members": 1, "lr": {"loguniform": [5e-3, 2e-2]}}
STUDY = {
    "name": "combined",
    "defaults": {"width": 4, "embedding": 2, "vocabulary": 20, "epochs": 1},
    "systems": {
        "coverage": {"model": "coverage", "trials": 4, "params": COVERAGE},
        "other": {"model": "banditsum"},
    },
    "ensemble": {"candidates": 3},
}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def served(folder):
    test = [d for d in sample_documents(train=96, validation=40, test=40) if d.split == "test"]
    return leadsum.load_model(folder).summarize_many([document.sentences for document in test])


def test_the_ensemble_is_one_model_whose_test_score_is_that_of_what_it_serves(run, corpus, tmp_path):
    results, folder = run(STUDY, corpus), tmp_path / "study"
    scorer = RougeScorer(["rouge2"], use_stemmer=True)
    pairs = zip(lines(folder / "references.jsonl"), served(folder / "models/ensemble"), strict=True)
    scores = [
        scorer.score("\n".join(r["summary"]), "\n".join(s.sentences))["rouge2"].fmeasure for r, s in pairs
    ]
    assert results["systems"]["ensemble"]["test"]["rouge2"] == pytest.approx(100 * sum(scores) / len(scores))
    assert len(list(folder.glob("stages/search/coverage/*/trials/*"))) == 3
    assert all(stage["cached"] for stage in run(STUDY, corpus)["stages"].values())


@pytest.mark.parametrize("winner", ["ensemble", "coverage"])
def test_a_refit_trains_on_validation_too_and_is_what_is_tested_and_served(
    winner, run, corpus, tmp_path, monkeypatch
):
    from orchestrator.stages.assemble import Assemble

    assemble, trainer, sizes = Assemble.run, TrainingJob.trainer, {}

    def watched(job, workers):
        loop = trainer(job, workers)
        sizes[job.stage] = len(loop.batches.train)
        return loop

    monkeypatch.setattr(Assemble, "run", lambda *given: assemble(*given) | {"recommended": winner})
    monkeypatch.setattr(TrainingJob, "trainer", watched)
    folder, plain = tmp_path / "study", run(STUDY, corpus)
    before = served(folder)
    refitted = run(STUDY | {"refit": True}, corpus)
    assert (sizes["search/coverage"], sizes["refit"]) == (96, 136)
    assert refitted["systems"][winner]["validation"] == plain["systems"][winner]["validation"]
    assert [s.scores for s in served(folder)] != [s.scores for s in before]
    assert [s.indices for s in served(folder)] == [
        p["indices"] for p in lines(folder / f"predictions/{winner}.jsonl")
    ]


def test_a_system_may_be_called_ensemble_only_in_a_study_that_has_none():
    study = {"name": "own", "systems": {"ensemble": {"model": "banditsum"}}}
    assert "search/ensemble" in leadsum.dry_run(study)["stages"]
    with pytest.raises(leadsum.InputError, match="'ensemble' is taken"):
        leadsum.dry_run(study | {"ensemble": {}})
