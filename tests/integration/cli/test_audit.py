import itertools
import json
import shlex
from statistics import fmean

import pytest
import typer

from leadsum.cli import app
from leadsum.corpora import audit, prepare
from orchestrator.evaluation.lead_bias import candidate_statistics
from orchestrator.storage.corpora import open_corpus
from tests.integration.cli.samples import NAMES, mean_rouge, records, rouge, write_lines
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
    warnings = audit(path, max_sentences=100)["warnings"]
    assert [(w["check"], "d1-0" in w["message"]) for w in warnings] == [(check, True)] * bool(check)


def test_candidates_equal_a_brute_force_ranking(tmp_path):
    (record,) = records(1)
    record["summary"] = [record["article"][4], record["article"][1][:12]]
    found = candidate_statistics(open_corpus(write_lines(tmp_path / "c.jsonl", [record])).part("all"), 3)
    scores = [fmean(rouge(c, record["summary"])) for c in itertools.combinations(record["article"], 3)]
    assert found["score_by_rank"][:20] == pytest.approx(sorted(scores, reverse=True))
    assert (found["candidates"], found["distinct_sentences"]["20"]) == (20, 6)


def test_the_command_draws_ids_as_text(command, tmp_path):
    path = write_lines(tmp_path / "c.jsonl", [{"id": "[/bold]", "article": ["<p>One."], "summary": "Two."}])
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


def long_records(count, picks, sentences=120, **fields):
    """Sentences of four words that no other shares. The summary rewords the end of those at `picks`."""
    made = []
    for number in range(count):
        article = [f"a{number}of{count}x{i} b{i} c{i} d{i}." for i in range(sentences)]
        summary = [article[i].replace(f"d{i}.", "new.") for i in picks]
        made.append({"article": article, "summary": summary, **fields})
    return made


def test_whole_documents_are_read_past_the_limit(tmp_path):
    made = long_records(5, picks=[0, 60, 110, 119])
    path = write_lines(tmp_path / "c.jsonl", made)
    found = audit(path, sentences=1, max_sentences=100)
    whole = found["whole_documents"]
    expected = mean_rouge(
        [[r["article"][i] for i in (0, 60, 110, 119)] for r in made], [r["summary"] for r in made]
    )
    assert {name: whole["oracle"][name] for name in NAMES} == pytest.approx(expected)
    assert whole["lengths"]["document"]["sentences"] == {"mean": 120, "low": 120, "high": 120}
    assert whole["lengths"]["reference"]["words"]["mean"] == 16
    assert whole["oracle_tenths"] == pytest.approx([25, 0, 0, 0, 0, 25, 0, 0, 0, 50])
    assert (whole["oracle_unread"], found["advice"]["sentences"]) == (50, 4)
    assert (found["unread"]["sentences"], found["unread"]["total_sentences"]) == (100, 600)
    assert "100 of 600 sentences" in found["warnings"][0]["message"]

    automatic = audit(path, sentences="auto", max_sentences="auto")
    assert (automatic["sentences"], automatic["unread"]["documents"], automatic["warnings"]) == (4, 0, [])
    assert automatic["oracle"]["mean"] == pytest.approx(whole["oracle"]["mean"])


def test_one_long_document_among_many_is_reported(tmp_path):
    path = write_lines(tmp_path / "c.jsonl", [*records(150), *long_records(1, picks=[0], sentences=8)])
    (warning,) = audit(path, max_sentences=7)["warnings"]
    assert "1 of 151 documents" in warning["message"]


def test_the_lead_is_judged_at_its_best_length(tmp_path):
    made = long_records(5, picks=range(14), sentences=30)
    found = audit(write_lines(tmp_path / "c.jsonl", made), max_sentences=10)
    assert (found["best_k"]["k"], len(found["lead_k"]), found["verdict"]["answer"]) == (14, 30, "lead")
    expected = mean_rouge([r["article"][:25] for r in made], [r["summary"] for r in made])
    assert {name: found["lead_k"]["25"][name] for name in NAMES} == pytest.approx(expected)


def test_the_advice_never_comes_from_test(tmp_path):
    write_lines(tmp_path / "c/train.jsonl", long_records(4, picks=[3, 5], sentences=9))
    test = write_lines(tmp_path / "c/test.jsonl", long_records(40, picks=range(7), sentences=8))
    assert audit(tmp_path / "c", split="test")["advice"]["sentences"] == 2
    assert audit(test)["advice"] == {"sentences": None, "command": None}


def test_a_summary_pasted_past_the_limit_is_found(tmp_path):
    made = [r | {"article": r["article"] + r["summary"]} for r in records(5)]
    assert audit(write_lines(tmp_path / "c.jsonl", made), max_sentences=6)["verdict"]["answer"] == "mend"


def test_the_last_line_is_a_command_that_run_takes(command, tmp_path):
    made = [{"the body": r["article"], "summary": r["summary"]} for r in records(10)]
    path = write_lines(tmp_path / "it's $HOME; a long name, longer than a terminal is wide.jsonl", made)
    printed = command("audit", path, "--text-field", "the body", "--tokenizer", "unicode", "--limit", 8)
    program, name, *arguments = shlex.split(printed.splitlines()[-1])
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert (program, name, parsed["data"], parsed["text_field"]) == ("leadsum", "run", str(path), "the body")
    assert (parsed["sentences"], parsed["max_sentences"]) == ("auto", "auto")
    assert list(parsed["settings"]) == ["data.tokenizer=unicode", "data.limit=8"]


def test_a_prepared_corpus_is_audited_as_its_files_are(corpus, tmp_path):
    prepared, files = audit(prepare(corpus, tmp_path / "out").folder), audit(corpus)
    assert prepared["advice"].pop("command") != files["advice"].pop("command")
    assert prepared == files
