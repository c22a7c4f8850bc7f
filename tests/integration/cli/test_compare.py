"""`leadsum compare`, against `rouge-score` and Student's paired t."""

import json
import shutil

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats

import leadsum
from tests.integration.report.hostile import records, write_lines

SYSTEM = {"model": "banditsum", "params": {"encoder": "light", "epochs": 1, "validations": 1}}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Two studies of the same documents. The second has another order, other ids, another K and no test."""
    root, splits = tmp_path_factory.mktemp("compare"), {}
    for record in records(train=16, validation=40, test=12):
        splits.setdefault(record.pop("split"), []).append(record)
    for name in ("same", "shuffled"):
        (root / name).mkdir()
    for split, own in splits.items():
        write_lines(root / "same" / f"{split}.jsonl", own)
        write_lines(
            root / "shuffled" / f"{split}.jsonl", [r | {"id": f"x{r['id']}"} for r in own[7:] + own[:7]]
        )
    study = {"name": "s", "systems": {"m": SYSTEM}}
    leadsum.run(study, data=root / "same", out=root / "a", in_process=True)
    other = study | {"sentences": 1, "objective": "rouge2"}
    leadsum.run(other, data=root / "shuffled", out=root / "b", until="assemble", in_process=True)
    return root


def lead_scores(root, k):
    """[documents, 3 types, precision recall F1] on validation."""
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
    documents = map(json.loads, (root / "same/validation.jsonl").read_bytes().splitlines())
    scores = [scorer.score("\n".join(d["highlights"]), "\n".join(d["article"][:k])) for d in documents]
    return 100 * np.array([[*score.values()] for score in scores])


def test_stored_summaries_are_paired_by_their_documents_and_no_model_runs(root, monkeypatch):
    monkeypatch.setattr(leadsum.Model, "summarize_all", None)
    result = leadsum.compare(root / "a/models/lead", root / "b/models/lead")
    three, one = (lead_scores(root, k)[:, :, 2].mean(axis=1) for k in (3, 1))
    (pair,), paired = result["comparisons"], stats.ttest_rel(one, three).confidence_interval()
    assert (result["source"], result["split"], result["documents"]) == ("stored", "validation", 40)
    assert [side["scores"]["mean"] for side in result["systems"]] == pytest.approx([three.mean(), one.mean()])
    assert [side["sentences"] for side in result["systems"]] == [3, 1]
    assert pair["difference"] == pytest.approx((one - three).mean())
    assert pair["high"] - pair["low"] == pytest.approx(paired.high - paired.low, rel=0.06)
    assert result["objective"]["name"] == "mean ROUGE"
    assert "The objectives differ" in result["warnings"][0]


def test_every_side_is_scored_by_one_objective(root):
    own = leadsum.compare(root / "b/models/lead", root / "b/models/m")
    assert own["objective"]["name"] == "ROUGE-2 F1"
    assert own["systems"][0]["scores"]["mean"] == pytest.approx(lead_scores(root, 1)[:, 1, 2].mean())
    asked = leadsum.compare(root / "a/models/lead", root / "b", objective="rouge1_recall")
    assert asked["systems"][0]["scores"]["mean"] == pytest.approx(lead_scores(root, 3)[:, 0, 1].mean())
    assert "no word budget in common" in asked["warnings"][-1]


def test_running_the_models_gives_what_the_study_stored(root):
    stored = leadsum.compare(root / "a/models/lead", root / "a/models/m")
    ran = leadsum.compare("lead", leadsum.load_model(root / "a/models/m"), data=root / "same")
    assert [side["name"] for side in ran["systems"]] == ["lead", "model 2"]
    for name in ("difference", "low", "high", "p"):
        assert ran["comparisons"][0][name] == pytest.approx(stored["comparisons"][0][name])


def test_a_document_without_a_reference_is_named_and_left_out_for_all(root, tmp_path, caplog):
    lines = [
        {"id": f"d{n}", "article": "Rain fell. Roads shut.", "summary": s}
        for n, s in enumerate(["Rain.", ""])
    ]
    write_lines(tmp_path / "test.jsonl", lines)
    result = leadsum.compare("lead", "lead", data=tmp_path, words=2)
    assert (result["documents"], result["comparisons"][0]["low"]) == (1, None)
    assert [side["words"] for side in result["systems"]] == [2, 2]
    assert "d1" in caplog.text


def test_files_of_predictions_compare_as_the_study_that_wrote_them(root, tmp_path):
    files = [root / "a/predictions/lead.jsonl", tmp_path / "m.jsonl"]
    files[1].write_bytes(b"\n".join((root / "a/predictions/m.jsonl").read_bytes().splitlines()[::-1]))
    stored = leadsum.compare(root / "a/models/lead", root / "a/models/m")
    result = leadsum.compare(*files, references=root / "a/references.jsonl")
    assert (result["source"], result["documents"]) == ("files", 12)
    for name in ("difference", "low", "high", "p"):
        assert result["comparisons"][0][name] == pytest.approx(stored["comparisons"][0][name])


def test_documents_that_share_only_their_ids_are_never_paired(root, tmp_path):
    other = shutil.copytree(root / "a", tmp_path / "other")
    (text,) = other.glob("stages/prepare/*/test/text.values")
    text.write_bytes(text.read_bytes().replace(b"WWW", b"WVW", 1))
    with pytest.raises(leadsum.InputError, match="12 and 12, of which 11 are the same"):
        leadsum.compare(root / "a", other)


@pytest.mark.parametrize(
    ("sides", "options", "message"),
    [
        (["a"], {}, "at least two"),
        (["a", "lead"], {}, "give --data PATH"),
        (["a", "nowhere"], {}, "nowhere is not a study"),
        (["a", "a/models/mm"], {}, "mm"),
        (["a", "b"], {"split": "test"}, "b has not scored its test split"),
        (["a", "b"], {"split": "train"}, "no summaries of its train split"),
        (["a", "b"], {"words": 30}, "compared as they are"),
        (["a", "b"], {"references": "r.txt", "data": "same"}, "takes no --data"),
        (["a", "b"], {"objective": "bleu"}, "but got 'bleu'"),
        (["a", "b"], {"objective": {"rouge2": -1}}, "objective.rouge2"),
    ],
)
def test_wrong_input_is_named(root, monkeypatch, sides, options, message):
    monkeypatch.chdir(root)
    with pytest.raises(leadsum.InputError, match=message):
        leadsum.compare(*sides, **options)


def test_the_command(root, monkeypatch, command):
    monkeypatch.chdir(root)
    sides = ["a", "a/models/random", "a/models/lead"]
    result, printed = json.loads(command("compare", *sides, "--json")), command("compare", *sides)
    assert result == leadsum.compare(*sides)
    assert result["systems"][0]["system"] == json.loads((root / "a/results.json").read_text())["recommended"]
    assert "Scored by mean ROUGE on 12 test documents" in printed
    assert all(f"{pair['difference']:+z.2f}" in printed for pair in result["comparisons"])
