import json
from dataclasses import replace

import numpy as np
import pytest

import leadsum
from orchestrator.report.results import curve_advice
from orchestrator.stages.cross_validation import deal_folds
from orchestrator.stages.training import TrainingJob
from orchestrator.study.stored import stored_outputs
from tests.integration.stages.material import computed, write_corpus
from trainables.corpus.sample import sample_documents
from trainables.errors import InputError
from trainables.summarizers.coverage.model import Coverage

QUICKLY = {"systems.coverage.params.steps": 4, "cross_validation.folds": 3, "cross_validation.curve": [0.5]}


@pytest.fixture
def jobs(monkeypatch):
    """The ids that each trial trains on and validates on, by its stage and number."""
    seen, trainer = {}, TrainingJob.trainer

    def recording(job, workers):
        made = trainer(job, workers)
        splits = made.batches.train, made.validation
        seen[job.stage, job.number] = [{document.id for document in s.documents()} for s in splits]
        return made

    monkeypatch.setattr(TrainingJob, "trainer", recording)
    return seen


def unsplit(folder, documents):
    return write_corpus(folder, [replace(d, split="all") for d in documents]) / "all.jsonl"


def ids(folder, split):
    return {document.id for document in stored_outputs(folder).corpus.split(split).documents()}


def test_auto_scores_each_document_by_a_model_that_knew_neither_it_nor_its_group(
    run, jobs, tmp_path, monkeypatch
):
    monkeypatch.setattr(Coverage, "calibrate", lambda *_: pytest.fail("A fold has tuned the decoder."))
    documents = [
        replace(d, fields={"author": str(number // 2)})
        for number, d in enumerate(sample_documents(train=40, validation=0, test=0))
    ]
    author, folder = {d.id: d.fields["author"] for d in documents}, tmp_path / "study"
    settings = QUICKLY | {"systems.coverage.params.validations": 2, "prefer_lead": False}
    settings["systems.coverage.params.steps"] = 25  # enough to beat LexRank, so that it is refitted
    results = run("auto", unsplit(tmp_path / "data", documents), settings=settings, group_field="author")
    pool = ids(folder, "train") | ids(folder, "validation")

    folds = [jobs["cross_validate/coverage", number] for number in range(6)]
    assert sorted(one for _, held_out in folds[:3] for one in held_out) == sorted(pool)
    for (train, held_out), (half, the_same) in zip(folds[:3], folds[3:], strict=True):
        assert train == pool - held_out
        assert not {author[one] for one in train} & {author[one] for one in held_out}
        assert (half < train, 2 * len(half), the_same) == (True, len(train), held_out)
    trials = stored_outputs(folder).context.trials("cross_validate/coverage")
    assert {len(trial.history) for trial in trials} == {1}

    found = results["cross_validation"]
    by_trials = np.average(
        [t.score for t in trials[:3]], weights=[len(held_out) for _, held_out in folds[:3]]
    )
    assert results["systems"]["coverage"]["validation"]["mean"] == pytest.approx(by_trials)
    assert ([point["documents"] for point in found["curve"]], found["documents"]) == ([12, 24], 36)
    assert {comparison["documents"] for comparison in results["comparisons"]["validation"]} == {36}
    assert (results["recommended"], jobs["refit", 0][0]) == ("coverage", pool)
    assert computed(run(folder / "study.yaml", None)) == set()


def test_the_user_s_validation_split_is_not_trained_on_and_a_killed_run_goes_on(
    run, jobs, tmp_path, monkeypatch
):
    data, folder = (
        write_corpus(tmp_path / "data", sample_documents(train=12, validation=3, test=3)),
        tmp_path / "study",
    )
    trainer = TrainingJob.trainer

    def killed(job, workers):
        if job.number == 2:
            raise KeyboardInterrupt
        return trainer(job, workers)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(TrainingJob, "trainer", killed)
        run("auto", data, settings=QUICKLY)
    first = dict(jobs)
    jobs.clear()
    run("auto", data, settings=QUICKLY, until="assemble")
    assert set(jobs) == {("cross_validate/coverage", number) for number in range(2, 6)}
    assert set().union(*(train for train, _ in (first | jobs).values())) == ids(folder, "train")
    # Without the test split, rouge-score has judged the out-of-fold summaries against the pool's own text.
    results = json.loads((folder / "results.json").read_text())
    assert (results["judge"]["split"], results["systems"]["coverage"]["validation"]["documents"]) == (
        "validation",
        15,
    )
    assert any("15 references are too few" in warning for warning in results["warnings"])

    monkeypatch.undo()
    leadsum.report(folder)
    assert "15 references are too few to tell what more would gain" in (folder / "report.html").read_text()
    assert (folder / "figures/learning-curve.svg").is_file()


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_each_has_something_to_train_on(seed):
    rng = np.random.default_rng(seed)
    groups = np.concatenate([np.arange(5), rng.integers(0, 12, 40)])
    folds = deal_folds(groups, 5, trainable=5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds[:5]) == set(range(5))
    assert np.ptp(np.bincount(folds)) <= np.bincount(groups).max()


def test_what_cannot_be_cross_validated_is_refused():
    with pytest.raises(InputError, match="form only 2 groups"):
        deal_folds(np.array([7, 7, 9, 3]), 3, trainable=3)
    with pytest.raises(InputError, match="cannot be combined with assembly"):
        leadsum.dry_run("demo", settings={"cross_validation": {}})


@pytest.mark.parametrize(
    ("quarter", "half", "advice"),
    [
        ((1, 3), (0.2, 2), "should help"),
        ((1, 3), (-0.4, 0.4), "unlikely"),
        ((1, 3), (-1, 2), "may help"),
        ((-1, 3), (-1, 2), "too early"),
    ],
)
def test_the_advice_claims_only_what_the_intervals_show(quarter, half, advice):
    points = [(10, *quarter), (20, *half), (40, 0, 0)]
    curve = [{"documents": n, "score": 30, "gain": (a + b) / 2, "low": a, "high": b} for n, a, b in points]
    assert advice in curve_advice(curve, 50)
