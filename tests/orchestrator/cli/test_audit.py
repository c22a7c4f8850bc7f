import itertools
import json
from statistics import fmean

import pytest

from orchestrator.analysis.audit.candidates import candidate_statistics
from orchestrator.api.audit import audit
from orchestrator.data.prepare import open_corpus
from tests.orchestrator.cli.samples import NAMES, mean_rouge, records, rouge, write_lines
from trainables.errors import InputError


def test_every_lead_equals_rouge_score(tmp_path):
    made = records(3, best=0) + records(4, best=4, seed=1)
    found = audit(write_lines(tmp_path / "c.jsonl", made))
    for k in (1, 3, 5, 10):
        expected = mean_rouge([r["article"][:k] for r in made], [r["summary"] for r in made])
        assert {name: found["lead_k"][str(k)][name] for name in NAMES} == pytest.approx(expected)
    assert found["late_share"] == pytest.approx(100 * 4 / 7)
    assert found["proportion_histogram"]["documents"] == [4, *[0] * 18, 3]
    assert found["oracle_positions"] == pytest.approx([100 * n / 21 for n in (7, 7, 3, 0, 4)])
    assert {(b["early"], b["late"]) for b in found["class_balance"] if not b["removal"]} == {(3, 4)}


def test_the_best_k_is_never_chosen_on_test(tmp_path):
    write_lines(tmp_path / "c/validation.jsonl", records(3, best=1))
    test = write_lines(tmp_path / "c/test.jsonl", records(30, best=4, seed=1))
    assert audit(tmp_path / "c", split="test")["best_k"] == {"k": 2, "chosen_on": "validation"}
    assert audit(test)["best_k"] is None


@pytest.mark.parametrize(("best", "answer"), [(0, "lead"), (4, "train")])
def test_the_verdict(tmp_path, best, answer):
    found = audit(write_lines(tmp_path / "c.jsonl", records(10, best)))
    assert (found["verdict"]["answer"], found["warnings"]) == (answer, [])


def test_per_document_lines_are_in_input_order(tmp_path):
    made = [r | {"split": s} for r, s in zip(records(6), itertools.cycle(["test", "train"]), strict=False)]
    made[2]["summary"] = ["Nothing shared."]
    audit(write_lines(tmp_path / "c.jsonl", made), per_document=tmp_path / "each.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "each.jsonl").read_text().splitlines()]
    assert [line["id"] for line in lines] == [r["id"] for r in made]
    assert lines[2]["proportion"] is None
    best = (2 * 200 * 5 / 24 + 200 * 4 / 22) / 3  # 5 of 18 + 6 words, twice, and 4 of 17 + 5 bigrams
    expected = {"sentences": 6, "lead": 0, "oracle": pytest.approx(best), "oracle_indices": [0, 1, 4]}
    assert lines[0] == {"id": "d0-0", "proportion": 0, **expected}


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("pasted_summaries", lambda r: {"article": r["article"] + r["summary"]}),
        ("duplicates", lambda r: records(1, id="d1-0")[0]),
        ("bylines", lambda r: {"article": ["By Jane Doe", *r["article"]]}),
        ("bylines", lambda r: {"article": ["Title", "PUBLISHED: 14:11 EST", *r["article"]]}),
        ("html", lambda r: {"article": [*r["article"], '<a href="x">More</a>']}),
        ("over_limit", lambda r: {"article": r["article"] * 17}),
        ("abstractive", lambda r: {"summary": ["Quite other words sum it up."]}),
        (None, lambda r: {"article": ["By then he had left.", "So a<b and c>d at AT&T.", *r["article"]]}),
    ],
)
def test_each_warning_names_its_document(tmp_path, check, spoil):
    (spoilt,) = records(1, seed=1, split="test")
    path = write_lines(tmp_path / "c.jsonl", [*records(2, split="train"), spoilt | spoil(spoilt)])
    warnings = audit(path)["warnings"]
    assert [(w["check"], "d1-0" in w["message"]) for w in warnings] == [(check, True)] * bool(check)


def test_candidates_equal_a_brute_force_ranking(tmp_path):
    (record,) = records(1)
    record["summary"] = [record["article"][4], record["article"][1][:12]]
    found = candidate_statistics(open_corpus(write_lines(tmp_path / "c.jsonl", [record])).part("all"), 3)
    scores = [fmean(rouge(c, record["summary"])) for c in itertools.combinations(record["article"], 3)]
    assert found["score_by_rank"][:20] == pytest.approx(sorted(scores, reverse=True))
    assert (found["candidates"], found["distinct_sentences"]["20"]) == (20, 6)


def test_the_command_draws_ids_as_text(command, tmp_path):
    path = write_lines(tmp_path / "c.jsonl", [{"id": "[/bold]", "article": "<p>One.", "summary": "Two."}])
    assert "[/bold]" in command("audit", path)
    assert json.loads(command("audit", path, "--json"))["no_proportion"] == 1


def test_bad_input_is_named(corpus):
    with pytest.raises(InputError, match="Did you mean 'validation'"):
        audit(corpus, split="valdation")
    with pytest.raises(InputError, match="overwrite the corpus"):
        audit(corpus, per_document=corpus)


def test_every_real_format_is_read_and_twins_agree(shared_data, tmp_path):
    scores = {}
    for path in (shared_data / "formats").iterdir():
        found = audit(path, per_document=tmp_path / "each.jsonl")
        assert 0 < found["lead"]["mean"] <= found["oracle"]["mean"]
        lines = map(json.loads, (tmp_path / "each.jsonl").read_text().splitlines())
        scores[path.name] = [(line["lead"], line["oracle"]) for line in lines]
    assert scores["huggingface.csv"] == scores["huggingface.parquet"]
    assert scores["bertsum.json"] == scores["matchsum.jsonl"]
