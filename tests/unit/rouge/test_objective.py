"""Rewards, scores and oracles under any objective, against rouge-score and brute force."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.rouge.test_long_documents import REFERENCES, example_of, random_text, truth
from tests.unit.rouge.test_scorer import sentences
from trainables.errors import InputError
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.oracle import all_subsets, free_oracle, greedy_oracle, oracle, oracle_is_exact
from trainables.rouge.scorer import match_counts, rewards
from trainables.rouge.scores import Scores
from trainables.training.outputs import Outputs

WEIGHTS = st.tuples(*[st.sampled_from([0, 0.1, 1, 7])] * 3).filter(any)
ROUGE_2 = Objective((0, 1, 0))


def true_score(summary, references, weights, measure):
    by_type = truth(summary, references)[:, 1 if measure == "recall" else 2]
    return np.average(by_type, weights=weights)


def words_in(summary):
    return len(" ".join(summary).split())


def random_case(seed, objective, count=8):
    rng = np.random.default_rng(seed)
    text = [f"w1 {sentence}" for sentence in random_text(rng, count, 9, 12)]
    references = [[f"w1 {s}" for s in random_text(rng, 2, 12, 12)] for _ in range(1 + seed % 2)]
    return text, references, replace(example_of(text, references), objective=objective)


@settings(max_examples=60)
@given(sentences(9, 5), REFERENCES, st.integers(1, 3), WEIGHTS, st.none() | st.integers(1, 30))
def test_scores_and_rewards_are_rouge_score_s_weighted(text, references, k, weights, budget):
    objective = Objective(weights, "recall" if budget else "f1", budget)
    example, subsets = replace(example_of(text, references), objective=objective), all_subsets(len(text), k)
    summaries = [[text[i] for i in subset] for subset in subsets]
    expected = np.array([true_score(s, references, weights, objective.measure) for s in summaries])
    scores = Scores(match_counts(example, subsets), objective=objective)
    np.testing.assert_allclose(scores.mean / 100, expected, atol=1e-9)
    if budget:
        expected *= [min(1, budget / max(words_in(summary), 1)) for summary in summaries]
    np.testing.assert_allclose(rewards(example, subsets), expected, atol=1e-9)
    selected = example.select(subsets[-1])
    assert rewards(selected, np.arange(len(selected))[None])[0] == pytest.approx(expected[-1])


@pytest.mark.parametrize("weights", [(0, 1, 0), (1, 0, 3)])
def test_the_oracles_follow_the_weights(weights):
    differ = 0
    for seed in range(12):
        text, references, example = random_case(seed, Objective(weights))

        def score(subset, text=text, references=references):
            return true_score([text[i] for i in sorted(subset)], references, weights, "f1")

        assert score(oracle(example, 2)) == pytest.approx(max(map(score, all_subsets(8, 2))))
        found = free_oracle(example).tolist()
        assert score(found) >= max(score([s]) for s in range(8)) - 1e-9
        assert score(found) >= max(score({*found, s}) for s in range(8)) - 1e-9
        assert greedy_oracle(example, 8) == found
        differ += found != free_oracle(replace(example, objective=MEAN_ROUGE)).tolist()
    assert differ


def test_the_oracle_of_a_long_document_follows_the_weights():
    text = ["x y"] * 300
    text[100], text[200] = "f e d c b a", "a b x y z z z"
    example = example_of(text, [["a b c d e f"]])
    assert not oracle_is_exact(300, 2)
    assert 200 in oracle(replace(example, objective=ROUGE_2), 2)
    assert 200 not in oracle(example, 2)


def test_the_oracle_under_recall_keeps_the_budget_and_is_near_the_best():
    found, best = [], []
    for seed in range(16):
        text, references, example = random_case(seed, Objective((1, 1, 0), "recall", 14), count=7)
        every = (s for size in range(1, 8) for s in itertools.combinations(text, size))
        best.append(max(true_score(s, references, (1, 1, 0), "recall") for s in every if words_in(s) <= 14))
        summary = [text[i] for i in free_oracle(example)]
        assert words_in(summary) <= 14
        found.append(true_score(summary, references, (1, 1, 0), "recall"))
    assert sum(found) > 0.95 * sum(best)


def test_the_summary_keeps_f1_and_adds_recall():
    counts = np.array([[4, 2, 3, 6, 10]])
    summary = Scores(counts, objective=Objective((0, 1, 0), "recall", 6)).summary()
    assert summary["rouge1"] == pytest.approx(50)
    assert summary["rouge1_recall"] == pytest.approx(40)
    assert summary["mean"] == summary["rouge2_recall"] == pytest.approx(200 / 9)
    assert Scores(counts, objective=ROUGE_2).summary().keys() == Scores(counts).summary().keys()


@pytest.mark.parametrize("objective", [MEAN_ROUGE, ROUGE_2, Objective((0.1, 0.2, 0.4), "recall", 50)])
def test_stored_outputs_keep_their_objective(objective):
    scores = Scores(np.array([[4, 2, 3, 6, 10], [1, 0, 1, 6, 10]]), np.array([[0], [1]]), objective)
    read = Outputs.from_bytes(Outputs.of(scores).to_bytes())
    assert read.arrays.keys() == {"counts", "picks"}
    assert read.scores.where(np.array([True, False]), scores)[np.array([1])].objective == objective


def test_weights_are_shares_and_have_a_name():
    assert all(Objective((weight,) * 3).is_default for weight in (0.1, 2, 1e308, 0.3333333333))
    assert Objective((1, 3, 0)) == Objective((0.25, 0.75, 0))
    assert Objective((1, 3, 0)).describe() == "0.25 ROUGE-1 + 0.75 ROUGE-2 F1"
    assert Objective((0, 2, 0), "recall").describe() == "ROUGE-2 recall"
    for weights in ((0, 0, 0), (1, -1, 1), (1, np.nan, 1), (1, 1)):
        with pytest.raises(InputError, match="three weights"):
            Objective(weights)
