"""Every kind of system keeps to a length, and gives the same picks when it is served as when it is scored."""

import random

import numpy as np
import pytest
import torch
from rouge_score.rouge_scorer import RougeScorer

from tests import CASES
from tests.bench import SMALL, SUMMARIZERS, example, examples
from tests.planted import WORDS
from trainables.context import Context
from trainables.corpus.document import Document
from trainables.inference.loading import load_summarizer
from trainables.inference.pickers import baseline_pick
from trainables.length import Length
from trainables.model_folder import describe_model
from trainables.rouge.objective import Objective
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.ensemble import save_ensemble
from trainables.text.sentences import split_sentences
from trainables.training.prediction import predict
from trainables.training.workers import Workers

REPEATED = split_sentences((CASES / "repeated.txt").read_text())


def documents(count=12, good=2):
    """Sentences of 3 to 14 words, some bracketed. The reference is the last `good` of them."""
    rng, made = random.Random(0), []
    for number in range(count):
        sentences = [" ".join(rng.sample(WORDS, rng.randint(3, 14))) + "." for _ in range(10)]
        sentences[1] = f"({sentences[1]})"
        made.append(Document(str(number), sentences, sentences[-good:]))
    return made


def rows(picks):
    return [row[row >= 0].tolist() for row in picks]


class Backwards(Summarizer):
    """A plug-in that overrides only `pick`, and whose picks go against its scores."""

    def pick(self, examples, k):
        return [Pick(np.arange(len(e))[-k:], -np.arange(len(e), dtype=float)) for e in examples]


@pytest.fixture
def backwards(bench):
    return Backwards(
        SMALL,
        Context(3, 100, "unicode", bench.folder / "cache", bench.data("banditsum")[0], length=Length(3)),
    )


@pytest.mark.parametrize("name", SUMMARIZERS)
def test_no_model_picks_a_sentence_twice(bench, name):
    model = load_summarizer(bench.saved(bench.model(name), name))
    for k in range(1, 9):
        picked = model.summarize(REPEATED, k).sentences
        fewest = k - 1 if name == "matchsum" else k
        assert min(fewest, 6) <= len(set(picked)) == len(picked) <= k


def test_a_plugin_that_only_picks_gets_both(backwards):
    def pick(length):
        return backwards.summarize([example(REPEATED)], length)[0].indices.tolist()

    assert pick(Length(3)) == [5, 6, 7]
    assert pick(Length(6)) == [1, 2, 3, 4, 6, 7]  # 5 repeats 2, and so does 0
    assert pick(Length(words=36)) == [5, 6, 7]
    assert pick(Length(words=7)) == [1]  # none of its own fits
    for backwards.fills_budget in (False, True):
        assert pick(Length(2, 100)) == [6, 7]
        assert pick(Length(words=6)) == []
    assert pick(Length(words=36)) == [1, 5, 6, 7]  # its own 29 words, and the best 7 of the rest


@pytest.mark.parametrize("name", [*SUMMARIZERS, "coverage"])
def test_under_f1_a_budget_changes_only_a_summary_that_exceeds_it(bench, name):
    made, model = documents(), load_summarizer(bench.saved(bench.model(name), name))
    for free, capped in zip(
        model.summarize_all(made, "auto"), model.summarize_all(made, words=25), strict=True
    ):
        assert 0 < capped.words <= 25
        assert capped.indices == free.indices or free.words > 25
        assert name == "coverage" or set(capped.indices) <= set(free.indices)
    assert [s.indices for s in model.summarize_all(made, words=500)] == [
        s.indices for s in model.summarize_all(made, "auto")
    ]


def test_a_model_and_its_ensemble_fill_a_budget_only_if_trained_for_recall(bench, tmp_path):
    text, train = documents()[0].sentences, bench.data("coverage")[0]
    for measure, words in (("f1", None), ("recall", 30)):
        trained = bench.model("coverage", train.with_objective(Objective(measure=measure, words=words)))
        trained.decoding = {"scale": 0.01}
        folder = bench.saved(trained, "coverage")
        save_ensemble([folder, folder], [1, 1], tmp_path / measure)
        for each in (folder, tmp_path / measure):
            model = load_summarizer(each)
            free, capped = model.summarize(text, "auto").indices, model.summarize(text, words=500).indices
            assert len(free) < 10
            assert capped == (list(range(10)) if measure == "recall" else free)


@pytest.mark.parametrize("name", SUMMARIZERS)
@pytest.mark.parametrize(("auto_length", "words"), [(True, 25), (False, 25), (False, 4)])
def test_a_budget_is_filled_alike_in_scoring_and_in_serving(bench, name, auto_length, words):
    made, trained = documents(), bench.model(name)
    trained.context.length, trained.fills_budget = Length(None if auto_length else 3, words), True
    served = list(load_summarizer(bench.saved(trained, name)).summarize_all(made))
    assert [s.indices for s in served] == rows(predict(trained, bench.split(made), Workers()).scores.picks)
    for summary in served:
        left = words - len(" ".join(summary.sentences).split())
        others = [text for text in summary.article if text not in summary.sentences]
        assert left >= 0
        assert auto_length or len(summary.indices) <= 3
        if auto_length or len(summary.indices) < 3:
            assert min(len(text.split()) for text in others) > left


def test_escaped_brackets_cost_no_words(bench):
    learnt = [Document(d.id, [*d.sentences, f"-lrb- {d.id} -rrb-"], d.reference) for d in documents()]
    model = load_summarizer(bench.saved(bench.model("banditsum", bench.split(learnt)), "banditsum"))
    assert "lrb" in model.respell("(CNN)")
    assert model.summarize(["(CNN) Rain (at last)."], words=4).indices == [0]


@pytest.mark.parametrize("kind", ["lead", "random"])
@pytest.mark.parametrize("length", [Length(4), Length(words=20), Length(2, 20)], ids=str)
def test_saved_baselines_give_the_picks_that_a_study_scores(bench, tmp_path, kind, length):
    more = {"words": length.words, "auto_length": length.sentences is None, "seed": 7}
    describe_model(tmp_path, kind, length.sentences or 3, 8, "unicode", **more)
    scored = [baseline_pick(kind, e, length, 7).tolist() for e in examples(bench.split(documents(), 3, 8))]
    served = list(load_summarizer(tmp_path).summarize_all(documents()))
    assert [summary.indices for summary in served] == scored
    assert all(0 < summary.words <= (length.words or np.inf) for summary in served)


def test_the_lead_keeps_repeats_and_passes_over_what_does_not_fit():
    assert baseline_pick("lead", example(REPEATED), Length(words=27)).tolist() == [0, 1, 2]
    assert baseline_pick("lead", example(REPEATED), Length(words=9)).tolist() == [1]


def test_a_routed_model_keeps_the_length_on_both_routes(routed, folder):
    to_lead, to_late = (load_summarizer(routed(cutoff, auto_length=True)) for cutoff in (0, 1))
    assert to_lead.summarize(REPEATED).indices == [0, 1, 2]
    assert to_lead.summarize(REPEATED, words=18).indices == [0, 1]
    own = load_summarizer(folder).summarize(REPEATED, words=18)
    assert to_late.summarize(REPEATED, words=18).indices == own.indices


@pytest.mark.parametrize("good", [1, 3, 6])
def test_calibration_finds_the_length_that_rouge_score_prefers(bench, backwards, good):
    made, scorer = documents(good=good), RougeScorer(["rouge1", "rouge2", "rougeLsum"])

    def score(k):
        pairs = [("\n".join(d.reference), "\n".join(d.sentences[-k:])) for d in made]
        return sum(value.fmeasure for pair in pairs for value in scorer.score(*pair).values())

    backwards.calibrate(bench.split(made))
    assert backwards.decoding == {}
    backwards.context.length = Length()
    backwards.calibrate(bench.split(made))
    assert backwards.decoding == {"sentences": max(range(1, 9), key=score)}


def test_the_calibrated_length_is_the_saved_models_own(bench):
    made, trained = documents(good=9), bench.model("banditsum").eval()
    trained.context.length = Length()
    with torch.no_grad():
        trained.calibrate(bench.split(made))
    model = load_summarizer(bench.saved(trained, "banditsum"))
    assert model.picker.summarizer.decoding == {"sentences": 8}  # as far as the search goes from 3
    served = [summary.indices for summary in model.summarize_all(made)]
    assert served == rows(predict(trained, bench.split(made), Workers()).scores.picks)
    assert [len(model.summarize(made[0].sentences, k).indices) for k in (None, "auto", 2)] == [8, 8, 2]
