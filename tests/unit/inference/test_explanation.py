"""An explanation shows what decided: no pick lies below another sentence without a reason that holds."""

import random

import numpy as np
import pytest

from tests.bench import SUMMARIZERS, example
from tests.planted import WORDS
from trainables.inference.loading import load_summarizer
from trainables.inference.summary import Summary
from trainables.length import Length, wording
from trainables.summarizers.coverage.decoder import Decoder, Forecast
from trainables.summarizers.coverage.inputs import GramDocument
from trainables.summarizers.coverage.model import read_targets
from trainables.summarizers.ensemble import load_saved, save_ensemble

LENGTHS = [Length(), Length(1), Length(3), Length(6), Length(words=20), Length(words=45), Length(3, 25)]


def texts():
    """With shared words, a repeat and a line of punctuation."""
    rng = random.Random(0)
    for _ in range(12):
        sentences = [" ".join(rng.choices(WORDS[:30], k=rng.randint(2, 14))) + "." for _ in range(9)]
        sentences += ["* * *", rng.choice(sentences).upper()]
        yield rng.sample(sentences, len(sentences))


def explained(folder):
    """Checks every reason that any model can give, and yields those that are this model's own."""
    model, scored = load_summarizer(folder), load_saved(folder).requires_grad_(False)
    for length in LENGTHS:
        summaries = model.summarize_many(texts(), length.sentences or "auto", words=length.words)
        picks = scored.summarize([*map(example, texts())], length)
        assert [s.indices for s in summaries] == [pick.indices.tolist() for pick in picks]
        for summary in summaries:
            scores, reasons = np.array(summary.scores), summary.passed_over()
            above = np.flatnonzero(scores > scores[summary.indices].min())
            assert set(reasons) == set(above) - set(summary.indices)
            for index, reason in reasons.items():
                sentence = summary.article[index]
                if "repeats" in reason:
                    copy = int(reason.split()[-1])
                    assert copy in summary.indices
                    assert wording(summary.article[copy]) == wording(sentence)
                elif "cap" in reason:
                    for lower in (i for i in summary.indices if scores[i] < scores[index]):
                        swapped = [sentence, *(summary.article[i] for i in summary.indices if i != lower)]
                        assert len(" ".join(swapped).split()) > length.words
                elif "no word" in reason:
                    assert sentence == "* * *"
                else:
                    yield reason


@pytest.mark.parametrize("fills_budget", [False, True])
@pytest.mark.parametrize(
    "members",
    [["coverage"], ["coverage", "coverage", "banditsum"], ["banditsum"], ["banditsum", "bertsum"]],
    ids="+".join,
)
def test_only_a_repeat_the_cap_or_no_words_put_a_pick_below_another(bench, tmp_path, members, fills_budget):
    folders = []
    for seed, name in enumerate(members):
        model = bench.model(name, seed=seed)
        model.fills_budget = fills_budget
        model.decoding = {"alpha": 3.0 * seed} if name == "coverage" else {}
        folders.append(bench.saved(model, name))
    save_ensemble(folders, [1] * len(folders), tmp_path / "ensemble")
    assert list(explained(folders[0] if len(members) == 1 else tmp_path / "ensemble")) == []


@pytest.mark.parametrize("name", [name for name in SUMMARIZERS if name != "banditsum"])
def test_a_model_that_does_not_pick_by_its_scores_says_how_it_does(bench, name):
    settings = {"trigram_blocking": True} if name == "bertsum" else {}
    for reason in explained(bench.saved(bench.model(name, **settings), name)):
        assert ("three words in a row" if name == "bertsum" else "whole summaries") in reason


def test_a_perfect_forecast_expects_the_references_words():
    article = ["Dim owls slept.", "The Fox saw two hens."]
    document = example(article, ["a fox ate hens"])
    text = GramDocument.of(document, 2)
    truth = read_targets([text])
    forecast = Forecast.of(text, truth.stems, truth.bigrams, np.zeros(2, np.float32), 4.0)
    indices, _, basis = Decoder().weigh(document, forecast, Length(), False, "unicode")
    expected = Summary(indices.tolist(), article=article, basis=basis).expected_words()
    assert expected == {"fox": 1, "hens": 1} | dict.fromkeys(["dim", "owls", "slept", "the", "saw", "two"], 0)
