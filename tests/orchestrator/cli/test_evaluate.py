import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.analysis.evaluation.perl import require_perl
from orchestrator.api.evaluate import evaluate
from orchestrator.api.prepare import prepare
from tests.orchestrator.cli.samples import NAMES, mean_rouge, records, rouge, write_lines
from trainables.errors import InputError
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


@pytest.mark.parametrize("system", ["banditsum", "refresh", "neusum"])
def test_published_systems_equal_rouge_score(shared_data, system):
    files = [shared_data / "outputs" / f"{system}{end}" for end in (".txt", ".reference.txt")]
    marked = [[re.split(r"</?t>| {3,}", line) for line in file.read_text().splitlines()] for file in files]
    assert f1(evaluate(predictions=files[0], references=files[1])) == list(mean_rouge(*marked).values())


def test_perl_really_runs(score):
    try:
        require_perl()
    except InputError as error:
        pytest.skip(str(error))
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
