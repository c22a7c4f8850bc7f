import json
import re
import sys
import unicodedata
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from leadsum.corpora import prepare
from leadsum.scoring import evaluate
from orchestrator.evaluation.perl import require_perl
from tests import CASES
from tests.integration.cli.samples import NAMES, mean_rouge, records, rouge, write_lines
from trainables.errors import InputError
from trainables.inference.model import Model
from trainables.inference.summary import Summary
from trainables.length import Length
from trainables.rouge.texts import score_pairs

WORDS = st.sampled_from(["a", "b", "c", "runs", "running", "É", "."])
SUMMARIES = st.lists(st.lists(WORDS, max_size=40).map(" ".join), max_size=4)


@pytest.fixture
def score(tmp_path):
    def run(predictions, references, **options):
        for name, content in (("p.txt", predictions), ("r.txt", references)):
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
            else:
                write_lines(tmp_path / name, content)
        return evaluate(predictions=tmp_path / "p.txt", references=tmp_path / "r.txt", **options)

    return run


def f1(scores):
    return pytest.approx([scores[name] for name in NAMES], abs=1e-3)


@given(st.lists(st.tuples(SUMMARIES, SUMMARIES), min_size=1, max_size=3))
def test_pairs_equal_rouge_score(pairs):
    scores = score_pairs(*zip(*pairs, strict=True), "english")
    assert scores.f1.tolist() == [pytest.approx(rouge(*pair)) for pair in pairs]


@pytest.mark.parametrize(
    "form", ["{}<q>{}", "<t> {} </t> <t> {} </t>", "{}<n>{}", "{}   {}", '"{}\\n{}"', "{} {}"]
)
def test_sentence_marks_are_never_words(score, form):
    dogs, cats = "Dogs bark loudly.", "Cats sleep late."
    assert f1(score(form.format(cats, dogs), form.format(dogs, cats))) == [100, 80, 100]


def test_the_mean_is_exact(score):
    assert f1(score("red fox\nred owl\nblue owl\n", "red fox\n" * 3)) == [50, 100 / 3, 50]


def test_empty_and_huge_predictions_stay_aligned(score):
    huge = " ".join(f"w{n}" for n in range(3000))
    assert f1(score(f"...\n\n{huge}\n\n\n", f"red fox\nred fox\n{huge}")) == [100 / 3] * 3


@pytest.mark.parametrize("text", ["Собаки громко лают.", "狗大声叫。", "कुत्ते ज़ोर से भौंकते हैं।"])
def test_other_scripts_score_100(score, text):
    assert f1(score(text, text)) == [100, 100, 100]


def test_a_blank_reference_is_skipped_and_named(score, caplog):
    assert score("a b\nc d\ne f\n", "a b\n\ne f\n")["documents"] == 2
    assert "number 2 (no reference)" in caplog.text


def test_files_are_joined_by_id(score):
    made = [
        {"id": 1, "summary": "red fox", "indices": [0, 3]},
        {"id": 2, "summary": "an owl", "indices": [1, 2]},
    ]
    scores = score(made[::-1], made)
    assert (scores["mean"], scores["lead_overlap"]) == (100, 75)
    with pytest.raises(InputError, match=r"p.txt \(1 summaries\) lacks 1 .*'2'"):
        score(made[:1], made)
    with pytest.raises(InputError, match="repeats '1'"):
        score([made[0], *made], made)


def test_bad_input_is_named(score, corpus):
    with pytest.raises(InputError, match=r"p.txt has 2 summaries and .*r.txt has 3"):
        score("a\nb\n", "a\nb\nc\n")
    with pytest.raises(InputError, match="nowhere"):
        evaluate("lead", data="nowhere")
    with pytest.raises(InputError, match="either MODEL and --data"):
        evaluate("lead", predictions=corpus)


def test_a_model_is_scored_on_test_unless_told(command, tmp_path):
    test = records(3, best=1, split="test")
    blank = {"article": "", "summary": "Gone.", "split": "test"}
    path = write_lines(tmp_path / "c.jsonl", [*records(5, seed=1, split="train"), *test, blank])
    scores = json.loads(command("evaluate", "lead", "--data", path, "--json"))
    expected = mean_rouge([r["article"][:3] for r in test], [r["summary"] for r in test])
    assert (scores["documents"], scores["lead_overlap"], f1(scores)) == (3, 100, list(expected.values()))
    assert evaluate("lead", data=prepare(path, tmp_path / "out").folder) == scores
    assert "5 documents" in command("evaluate", "lead", "--data", path, "--split", "train")


def test_a_corpus_without_splits_is_scored_whole(corpus, caplog):
    assert evaluate("lead", data=corpus)["documents"] == 20
    assert "no splits, so all 20" in caplog.text
    assert evaluate("lead", data=corpus, split="test")["documents"] == 2


@pytest.mark.parametrize("names", [["evaluate", "lead"], ["compare", "lead", "lead"]])
def test_a_drawn_split_keeps_a_group_whole(command, tmp_path, names):
    """The summaries of group g have g more words than the others, so each group has a score of its own."""
    groups = [records(5, best=1, seed=g, desk=f"s{g}") for g in range(8)]
    groups = [[r | {"summary": [r["summary"][0] + " more" * g]} for r in own] for g, own in enumerate(groups)]
    means = [mean_rouge([r["article"][:3] for r in own], [r["summary"] for r in own]) for own in groups]
    path = write_lines(tmp_path / "c.jsonl", [record for row in zip(*groups, strict=True) for record in row])
    arguments = [*names, "--data", path, "--split", "test", "--json"]
    assert json.loads(command(*arguments))["documents"] == 4
    result = json.loads(command(*arguments, "--group-field", "desk"))
    scores = result["systems"][0]["scores"] if "systems" in result else result
    assert scores["documents"] == 5
    assert any(f1(scores) == list(own.values()) for own in means)


@pytest.mark.parametrize("system", ["banditsum", "refresh", "neusum"])
def test_published_systems_equal_rouge_score(shared_data, system):
    files = [shared_data / "outputs" / f"{system}{end}" for end in (".txt", ".reference.txt")]
    marked = [[re.split(r"</?t>| {3,}", line) for line in file.read_text().splitlines()] for file in files]
    assert f1(evaluate(predictions=files[0], references=files[1])) == list(mean_rouge(*marked).values())


def skip_without_perl():
    try:
        require_perl()
    except InputError as error:
        pytest.skip(str(error))


def test_perl_really_runs(score):
    skip_without_perl()
    predictions, references = (
        "Cats sleep late. Dogs bark loudly.\n\n",
        "Dogs bark loudly. Cats sleep late.\nx y\n",
    )
    assert f1(score(predictions, references, perl=True)) == [50, 40, 50]
    # NLTK's stemmer knows that these are one word; the script's does not.
    assert [score("sky", "skies", perl=perl)["rouge1"] for perl in (False, True)] == [100, 0]


def test_a_missing_perl_extra_is_named(score, monkeypatch):
    monkeypatch.setitem(sys.modules, "rouge_metric", None)
    with pytest.raises(InputError, match=r"leadsum\[perl\]"):
        score("a", "a", perl=True)


def test_a_prediction_equal_to_one_of_two_references_scores_100(command):
    files = [CASES / f"two-references.{role}.jsonl" for role in ("predictions", "references")]
    printed = command("evaluate", "--predictions", files[0], "--references", files[1], "--json")
    assert f1(json.loads(printed)) == [100, 100, 100]


def test_each_type_of_rouge_takes_its_best_reference(score):
    predictions = ["red fox sees blue owl", "green frog", "brown bear"]
    references = [["owl blue sees fox red", "red fox ran"], ["...", "green toad"], ["brown bear"]]
    best = [
        RougeScorer(NAMES, use_stemmer=True).score_multi(own, prediction)
        for prediction, own in zip(predictions, references, strict=True)
    ]
    expected = [100 * fmean(scores[name].fmeasure for scores in best) for name in NAMES]
    files = [{"prediction": p} for p in predictions], [{"references": own} for own in references]
    assert f1(score(*files)) == expected
    renamed = [{"gold": own} for own in references]
    assert f1(score(files[0], renamed, references_field="gold")) == expected
    skip_without_perl()
    assert f1(score(*files, perl=True)) == expected


def test_a_model_is_scored_against_the_best_reference(tmp_path):
    made = [r | {"others": [" ".join(r["article"][:3])]} for r in records(3, split="test")]
    path = write_lines(tmp_path / "c.jsonl", made)
    assert evaluate("lead", data=path)["mean"] == 0
    assert evaluate("lead", data=path, references_field="others")["mean"] == 100
    assert (
        evaluate("lead", data=prepare(path, tmp_path / "out", references_field="others").folder)["mean"]
        == 100
    )


def test_decomposed_accents_tell_words_apart(score):
    predictions, references = (
        (CASES / f"nfd.{role}.txt").read_text() for role in ("predictions", "references")
    )
    assert score(predictions, references)["rouge1"] == pytest.approx(20)
    for forms in (("NFC", "NFD"), ("NFD", "NFC")):
        assert f1(score(*(unicodedata.normalize(form, references) for form in forms))) == [100, 100, 100]


def test_the_encoding_can_be_named(tmp_path):
    (tmp_path / "p.txt").write_bytes("Řeka teče.".encode("utf-16-le"))
    (tmp_path / "r.txt").write_bytes("Řeka stojí.".encode("utf-16-le"))
    scores = evaluate(predictions=tmp_path / "p.txt", references=tmp_path / "r.txt", encoding="utf-16-le")
    assert scores["rouge1"] == 50


def test_a_word_budget_caps_the_summaries(command, score, tmp_path):
    made = records(3, best=1, split="test")
    path = write_lines(tmp_path / "c.jsonl", made)
    scores = json.loads(command("evaluate", "lead", "--data", path, "--words", 13, "--json"))
    expected = mean_rouge([r["article"][:2] for r in made], [r["summary"] for r in made])
    assert (scores["words"], scores["lead_overlap"], f1(scores)) == (12, 100, list(expected.values()))
    with pytest.raises(InputError, match="need a MODEL"):
        score("a", "a", words=5)
    with pytest.raises(InputError, match="--sentences takes a whole number or auto"):
        command("evaluate", "lead", "--data", path, "--sentences", "few")


class LastSentences:
    """Left to itself, it picks the last sentence that it read."""

    def summarize(self, examples, length):
        return [Summary(list(range(len(e)))[-(length.sentences or 1) :]) for e in examples]


def test_a_model_keeps_its_own_length_and_reports_unread_text(tmp_path, caplog):
    path = write_lines(tmp_path / "c.jsonl", records(3, best=5, split="test"))
    model = Model(LastSentences(), Length(), max_sentences=4)
    cut = evaluate(model, data=path)
    assert (cut["words"], cut["mean"], cut["unread"]) == (6, 0, 6)
    assert "6 of 18 sentences" in caplog.text
    whole = evaluate(model, data=path, max_sentences="auto")
    assert whole["rouge1"] == pytest.approx(100 * 5 / 6)
    assert "unread" not in whole
    assert evaluate(model, data=path, sentences=2)["words"] == 12
